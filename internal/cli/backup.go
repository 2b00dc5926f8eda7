package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

const (
	maxBackupName = 100
	minuteFormat  = "2006-01-02 15:04 MST"
	noVolumes     = "The contents of volumes are not included."
)

func (a *App) backupCommand() *cobra.Command {
	cmd := group("backup", "Back up and restore clusters",
		a.backupCreateCommand(), a.backupListCommand(), a.backupRestoreCommand(), a.backupDeleteCommand(), a.backupVerifyCommand(),
		a.backupScheduleCommand(), a.backupStoreCommand(), a.backupKeyCommand(), a.backupImportCommand(), a.backupRebuildCommand(), a.backupMoveCommand())
	cmd.Long = "A backup holds a cluster's objects, keys and spec, encrypted. " + noVolumes
	return cmd
}

// addManagementFlag lets a command work on the backups of the service's own records.
func addManagementFlag(cmd *cobra.Command, management *bool) {
	cmd.Flags().BoolVar(management, "management", false, "the service's management data, with which wetdock backup rebuild replaces a lost host")
}

func (a *App) connectForBackups(management bool) (*client.Client, error) {
	c, err := a.connect()
	if err == nil && management {
		c.Project = v1.SystemNamespace
	}
	return c, err
}

func (a *App) findBackup(ctx context.Context, name string, management bool) (*client.Client, *v1.Backup, error) {
	c, err := a.connectForBackups(management)
	if err != nil {
		return nil, nil, err
	}
	b, err := c.Backup(ctx, strings.ToLower(name))
	return c, b, err
}

func (a *App) completeBackup(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		all, _ := c.Backups(ctx)
		for i := 0; i < len(all) && len(args) == 0; i++ {
			names = append(names, all[i].Name)
		}
		return names
	})
}

type backupOptions struct {
	name       string
	management bool
	wait       waitFlags
}

func (a *App) backupCreateCommand() *cobra.Command {
	var o backupOptions
	cmd := &cobra.Command{
		Use:               "create [CLUSTER]",
		Short:             "Back up a cluster now",
		Long:              "Back up a cluster's objects, keys and spec, while it goes on serving. " + noVolumes,
		Example:           "  wetdock backup create dev --name before-lunch\n  wetdock backup create --management",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.management == (len(args) > 0) {
				return usagef("give either CLUSTER or --management")
			}
			if o.name != "" && (len(o.name) > maxBackupName || len(validation.IsDNS1123Subdomain(o.name)) > 0) {
				return checkName("backup", o.name, maxBackupName)
			}
			return a.createBackup(cmd.Context(), append(args, v1.ManagementData)[0], &o)
		},
	}
	cmd.Flags().StringVar(&o.name, "name", "", "the backup's name (default: the cluster's, and the time)")
	addManagementFlag(cmd, &o.management)
	o.wait.addTo(cmd)
	return cmd
}

func (a *App) createBackup(ctx context.Context, cluster string, o *backupOptions) (err error) {
	c, err := a.connectForBackups(o.management)
	if err != nil {
		return err
	}
	if cluster = strings.ToLower(cluster); !o.management {
		if _, _, err := a.findCluster(ctx, cluster); err != nil {
			return err
		}
	}
	var b *v1.Backup
	for at := time.Now(); b == nil; at = at.Add(time.Second) {
		name := o.name
		if name == "" {
			name = schedule.Name(cluster, at)
		}
		if b, err = c.CreateBackup(ctx, name, cluster); err != nil {
			return err
		} else if b == nil && o.name != "" {
			return fmt.Errorf("backup %s already exists; choose another name, or delete that one first", name)
		}
	}
	result := fmt.Sprintf("Backup %s is on its way; see %s.", b.Name, a.command("backup list"))
	if !o.wait.noWait {
		if b, err = a.awaitBackup(ctx, c, b, o.wait.timeout); err != nil {
			return err
		}
		result = fmt.Sprintf("Backup %s is stored: %s. %s", b.Name, humanize.IBytes(uint64(b.Status.Size)), noVolumes)
		a.adviseOnBackups(ctx, c)
	}
	if o.wait.format.json() {
		return printJSON(a.Stdout, forOutput([]v1.Backup{*b}, "Backup")[0])
	}
	_, err = fmt.Fprintln(a.Stdout, result)
	return err
}

// awaitBackup leaves no record of one that fails, so that its name is free for the next attempt.
func (a *App) awaitBackup(ctx context.Context, c *client.Client, b *v1.Backup, timeout span) (*v1.Backup, error) {
	var failure error
	err := a.await(ctx, timeout, "backup "+b.Name, a.command("backup list"), func(ctx context.Context, w *waiter) error {
		return c.WatchBackup(ctx, b, client.Watcher[*v1.Backup]{Lost: w.lost, See: func(seen *v1.Backup) (bool, error) {
			if seen == nil {
				return true, nil
			}
			b = seen
			state := condition.Of(b.Status.Conditions, v1.ConditionReady)
			if failure == nil && schedule.Failed(b) {
				failure = fmt.Errorf("no backup was made: %s", state.Message)
				return false, c.Delete(ctx, b)
			}
			if !state.Done && failure == nil {
				w.show(state.Message)
			}
			return state.Done, nil
		}})
	})
	if failure == nil && err == nil && !schedule.Stored(b) {
		failure = fmt.Errorf("backup %s was deleted meanwhile", b.Name)
	}
	return b, errors.Join(failure, err)
}

// adviseOnBackups tells the operator, who alone can see the settings, what a lost host would take with it.
func (a *App) adviseOnBackups(ctx context.Context, c *client.Client) {
	settings, err := c.BackupSettings(ctx, nil)
	if err == nil && !settings.KeyTaken {
		a.report.warn("nothing can be restored without the backups' key. Copy it to another computer: wetdock backup key > backup.key")
	}
	if err == nil && settings.InCluster {
		a.report.linef("Backups are on %s, and go with it. To keep them elsewhere, see wetdock backup store --help.", settings.Store.Location)
	}
	if err == nil && settings.InHome {
		a.report.linef("Backups are in %s, and go with the host or with wetdock down --purge. To keep them elsewhere, see wetdock backup store --help.", settings.Store.Location)
	}
}
