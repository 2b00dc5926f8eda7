package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// RebuildOptions say which service to put back, from where.
type RebuildOptions struct {
	ServeOptions
	Store      userapi.BackupStore
	Keys, From string
	// KeysInHome is true if Keys are the home's own copy.
	KeysInHome bool
	RollBack   bool
	Progress   func(string)
}

// originFlags say how to read a whole service's backups.
type originFlags struct {
	store         storeFlags
	keyFile, from string
}

func (f *originFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.keyFile, "key", "", "the `FILE` that wetdock backup key printed, or - for standard input")
	cmd.Flags().StringVar(&f.from, "from", "", "the `BACKUP` of the management data (default: the newest)")
	f.store.addTo(cmd)
}

func (a *App) originAt(ctx context.Context, location string, f originFlags, doing string) (store userapi.BackupStore, keys string, err error) {
	if f.keyFile == "" {
		return store, "", usagef("--key is missing; give the file that wetdock backup key printed")
	}
	if err := a.needHost(doing, a.args); err != nil {
		return store, "", err
	}
	if location == "default" {
		location = ""
	} else if !strings.Contains(location, "://") {
		if location, err = filepath.Abs(location); err != nil {
			return store, "", err
		}
	}
	if store, err = a.storeAt(ctx, location, f.store); err != nil {
		return store, "", err
	}
	keys, err = a.readSmallFile(ctx, f.keyFile)
	return store, keys, err
}

func (a *App) backupRebuildCommand() *cobra.Command {
	var (
		o       RebuildOptions
		origin  originFlags
		yes     bool
		timeout span
	)
	cmd := &cobra.Command{
		Use:   "rebuild STORE",
		Short: "Rebuild a lost service on this host, with all its clusters",
		Long: `Start the service from a backup of its management data, and restore each cluster from its newest backup.
Joined machines return, and saved kubeconfigs work, once the address that they dial leads to this host.
The old host must stay off. On the same host, whatever is newer than the backup stays: clusters' data, keys, versions,
machines and volumes, roles and firewall rules. Elsewhere, local machines are made anew. ` + noVolumes + "\n\n" + storeHelp,
		Example: "  sudo wetdock backup rebuild /mnt/nas/wetdock --key backup.key",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			if o.Store, o.Keys, err = a.originAt(ctx, args[0], origin, "rebuilding a service"); err != nil {
				return err
			}
			o.Home, _ = serviceHome()
			o.From, o.KeysInHome = origin.from, sameFile(origin.keyFile, o.Home.BackupKey())
			o.Store.Location = cmp.Or(o.Store.Location, o.Home.Backups())
			return a.rebuild(ctx, o, yes, timeout)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before replacing the management data that the home holds")
	cmd.Flags().BoolVar(&o.RollBack, "roll-back", false, "go back to the backup's projects, roles, rules and specs, even if this host has newer ones")
	origin.addTo(cmd)
	o.addTo(cmd)
	timeout.addAsTimeout(cmd)
	return cmd
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (a *App) rebuild(ctx context.Context, o RebuildOptions, yes bool, timeout span) error {
	o.Progress = a.report.detail
	if _, err := os.Stat(o.Home.Record()); err == nil {
		consequence := fmt.Sprintf("replaces the management data in %s with the backup's, except for what is newer there", o.Home)
		if o.RollBack {
			consequence = fmt.Sprintf("replaces the management data in %s with the backup's, and so undoes later revocations and firewall rules", o.Home)
		}
		if err := a.confirm(ctx, yes, consequence); err != nil {
			return err
		}
	}
	a.report.line("Putting back the management data")
	if err := a.Host.Rebuild(ctx, o); err != nil {
		return err
	}
	c, err := a.ensureService(ctx, o.ServeOptions, v1.ClusterSpec{})
	if err != nil {
		return err
	}
	everywhere := *c
	everywhere.Project = ""
	clusters, err := everywhere.Clusters(ctx)
	for i := range clusters {
		err = errors.Join(err, a.awaitRecovery(ctx, *c, &clusters[i], timeout))
	}
	if err != nil {
		a.report.line("The service runs again, but not every cluster is known to serve. There is no need to rebuild again.")
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "The service is rebuilt, with %s. %s\n", count(len(clusters), "cluster"), noVolumes)
	return err
}

func (a *App) awaitRecovery(ctx context.Context, c client.Client, cluster *v1.Cluster, timeout span) (err error) {
	if c.Project = cluster.Namespace; cluster.DeletionTimestamp != nil {
		return nil
	}
	if op := cluster.Status.Operation(); op != nil && op.Type == v1.OperationRestore {
		a.report.linef("Cluster %s of project %s: %s", cluster.Name, c.Project, op.Summary)
		if cluster, err = a.awaitOperation(ctx, &c, cluster, op.Serial, timeout); err != nil {
			return fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
		if message := cluster.Status.Operations[0].Message; message != "" {
			a.report.warn(message)
		}
	}
	a.report.linef("Waiting for cluster %s of project %s", cluster.Name, c.Project)
	cluster, err = a.awaitReady(ctx, &c, cluster, timeout)
	if c.Project == a.project && cluster.Status.Endpoint != "" {
		if _, err := a.merge(ctx, &c, cluster, false); err != nil {
			a.report.warn(fmt.Sprintf("the context of cluster %s was not saved: %v", cluster.Name, err))
		}
	}
	return err
}
