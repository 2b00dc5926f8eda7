package backupcmd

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
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
	"github.com/wetdock/wetdock/internal/cli/localservice"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// sourceFlags describe where to read the backups of a whole service.
type sourceFlags struct {
	store         storeFlags
	keyFile, from string
}

func (f *sourceFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.keyFile, "key", "", "the `FILE` that wetdock backup key printed, or - for standard input")
	cmd.Flags().StringVar(&f.from, "from", "", "the `BACKUP` of the management data (default: the newest)")
	f.store.addTo(cmd)
}

func resolveSource(
	ctx context.Context, a *app.App, location string, f sourceFlags, doing string,
) (store userapi.BackupStore, keys string, err error) {
	if f.keyFile == "" {
		return store, "", clierr.Usagef("--key is missing; give the file that wetdock backup key printed")
	}
	if err := a.RequireHost(doing, a.Args); err != nil {
		return store, "", err
	}
	if location == "default" {
		location = ""
	} else if !strings.Contains(location, "://") {
		location, err = filepath.Abs(location)
		if err != nil {
			return store, "", err
		}
	}
	store, err = resolveStore(ctx, a, location, f.store)
	if err != nil {
		return store, "", err
	}
	keys, err = readSmallFile(ctx, a, f.keyFile)
	return store, keys, err
}

func newRebuildCommand(a *app.App) *cobra.Command {
	var (
		o       host.RebuildOptions
		source  sourceFlags
		yes     bool
		timeout cliflag.Duration
	)
	cmd := &cobra.Command{
		Use:   "rebuild STORE",
		Short: "Rebuild a lost service on this host, with all its clusters",
		Long: `Start the service from a backup of its management data, and restore each cluster from its newest backup.
Joined machines return, and saved kubeconfigs work, once the address that they dial leads to this host.
The old host must stay off. On the same host, whatever is newer than the backup stays: clusters' data, keys, versions,
machines and volumes, roles and firewall rules. Elsewhere, local machines are recreated. ` + volumesNotIncluded + "\n\n" + storeHelp,
		Example: "  sudo wetdock backup rebuild /mnt/nas/wetdock --key backup.key",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			o.Store, o.Keys, err = resolveSource(ctx, a, args[0], source, "rebuilding a service")
			if err != nil {
				return err
			}
			o.Home, _ = localservice.Home()
			o.From = source.from
			o.KeysInHome = sameFile(source.keyFile, o.Home.BackupKey())
			o.Store.Location = cmp.Or(o.Store.Location, o.Home.Backups())
			return rebuild(ctx, a, o, yes, timeout)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask before replacing the management data that the home holds")
	cmd.Flags().BoolVar(&o.RollBack, "roll-back", false,
		"go back to the backup's projects, roles, rules and specs, even if this host has newer ones")
	source.addTo(cmd)
	localservice.AddFlags(cmd, &o.ServeOptions)
	timeout.AddAsTimeout(cmd)
	return cmd
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func rebuild(ctx context.Context, a *app.App, o host.RebuildOptions, yes bool, timeout cliflag.Duration) error {
	o.Progress = a.Report.Detail
	if _, err := os.Stat(o.Home.StateFile()); err == nil {
		consequence := fmt.Sprintf("replaces the management data in %s with the backup's, except for what is newer there", o.Home)
		if o.RollBack {
			consequence = fmt.Sprintf("replaces the management data in %s with the backup's, and so undoes later revocations and firewall rules", o.Home)
		}
		if err := a.Confirm(ctx, yes, consequence); err != nil {
			return err
		}
	}
	a.Report.Line("Restoring the management data")
	if err := a.Host.Rebuild(ctx, o); err != nil {
		return err
	}
	c, err := localservice.Ensure(ctx, a, o.ServeOptions, v1.ClusterSpec{})
	if err != nil {
		return err
	}
	everywhere := *c
	everywhere.Project = ""
	clusters, err := everywhere.Clusters(ctx)
	for i := range clusters {
		err = errors.Join(err, awaitRecovery(ctx, a, *c, &clusters[i], timeout))
	}
	if err != nil {
		a.Report.Line("The service runs again, but not every cluster is known to serve. There is no need to rebuild again.")
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "The service is rebuilt, with %s. %s\n", output.Count(len(clusters), "cluster"), volumesNotIncluded)
	return err
}

func awaitRecovery(ctx context.Context, a *app.App, c client.Client, cluster *v1.Cluster, timeout cliflag.Duration) (err error) {
	c.Project = cluster.Namespace
	if cluster.DeletionTimestamp != nil {
		return nil
	}
	if op := cluster.Status.Operation(); op != nil && op.Type == v1.OperationRestore {
		a.Report.Linef("Cluster %s of project %s: %s", cluster.Name, c.Project, op.Summary)
		cluster, err = clusterops.AwaitOperation(ctx, a, &c, cluster, op.Serial, timeout)
		if err != nil {
			return fmt.Errorf("cluster %s: %w", cluster.Name, err)
		}
		if message := cluster.Status.Operations[0].Message; message != "" {
			a.Report.Warn(message)
		}
	}
	a.Report.Linef("Waiting for cluster %s of project %s", cluster.Name, c.Project)
	cluster, err = clusterops.AwaitReady(ctx, a, &c, cluster, timeout)
	if c.Project == a.Project && cluster.Status.Endpoint != "" {
		if _, err := kubecontext.Merge(ctx, a, &c, cluster, false); err != nil {
			a.Report.Warn(fmt.Sprintf("the context of cluster %s was not saved: %v", cluster.Name, err))
		}
	}
	return err
}
