package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func (a *App) backupListCommand() *cobra.Command {
	var f format
	var management bool
	cmd := &cobra.Command{
		Use:               "list [CLUSTER]",
		Aliases:           []string{"ls"},
		Short:             "List backups, newest first",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.connectForBackups(management)
			if err != nil {
				return err
			}
			all, err := c.Backups(cmd.Context())
			if err != nil {
				return err
			}
			all = schedule.NewestFirst(slices.DeleteFunc(all, func(b v1.Backup) bool { return len(args) > 0 && !strings.EqualFold(b.Spec.Cluster, args[0]) }))
			if f.json() {
				return printItems(a.Stdout, forOutput(all, "Backup"))
			}
			if len(all) == 0 {
				of := strings.Join(append([]string{""}, args...), " of ")
				a.report.linef("There are no backups%s. Make one with %s.", of, a.command("backup create CLUSTER"))
				return nil
			}
			return printTable(a.Stdout, backupRows(all, time.Now()))
		},
	}
	f.addTo(cmd)
	addManagementFlag(cmd, &management)
	return cmd
}

func backupRows(all []v1.Backup, now time.Time) [][]string {
	rows := [][]string{{"NAME", "CLUSTER", "REASON", "VERSION", "SIZE", "AGE", "STATUS"}}
	for _, b := range all {
		size, state := "", condition.Of(b.Status.Conditions, v1.ConditionReady).Message
		switch {
		case schedule.Stored(&b):
			size, state = humanize.IBytes(uint64(b.Status.Size)), "stored"
			if until := b.Status.Expires; until != nil {
				state += " until " + until.UTC().Format(minuteFormat)
			}
		case schedule.Failed(&b):
			state = "failed: " + state
		case b.DeletionTimestamp != nil:
			state = "being deleted"
		}
		rows = append(rows, []string{b.Name, b.Spec.Cluster, strings.ToLower(string(b.Spec.Reason)), b.Status.Version, size, age(b.Time(), now), state})
	}
	return rows
}

func (a *App) backupVerifyCommand() *cobra.Command {
	var management bool
	var f format
	cmd := &cobra.Command{
		Use:               "verify BACKUP",
		Short:             "Read a whole backup, and check it against its key and checksums",
		ValidArgsFunction: a.completeBackup,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, b, err := a.findBackup(cmd.Context(), args[0], management)
			if err == nil {
				err = c.VerifyBackup(cmd.Context(), b.Name)
			}
			if err != nil {
				return err
			}
			if f.json() {
				return printJSON(a.Stdout, forOutput([]v1.Backup{*b}, "Backup")[0])
			}
			_, err = fmt.Fprintf(a.Stdout, "Backup %s is whole.\n", b.Name)
			return err
		},
	}
	f.addTo(cmd)
	addManagementFlag(cmd, &management)
	return cmd
}

func (a *App) backupDeleteCommand() *cobra.Command {
	var o removeOptions
	var management bool
	cmd := &cobra.Command{
		Use:               "delete BACKUP",
		Aliases:           []string{"rm"},
		Short:             "Delete a backup and its file",
		ValidArgsFunction: a.completeBackup,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, b, err := a.findBackup(cmd.Context(), args[0], management)
			if err != nil {
				return err
			}
			return a.deleteBackup(cmd.Context(), c, b, &o)
		},
	}
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.force, "force", false, "delete the record even if its file cannot be deleted, or an operation relies on it")
	addManagementFlag(cmd, &management)
	o.timeout.addAsTimeout(cmd)
	return cmd
}

func (a *App) deleteBackup(ctx context.Context, c *client.Client, b *v1.Backup, o *removeOptions) error {
	if cluster, err := c.Cluster(ctx, b.Spec.Cluster); err == nil && !o.force {
		if op := cluster.Status.Operation(); op != nil && (op.Upgrade != nil && op.Upgrade.Backup == b.Name || op.Restore != nil && op.Restore.Backup == b.Name) {
			return fmt.Errorf("the %s of cluster %s relies on this backup; wait for its end, or add --force", op.Summary, cluster.Name)
		}
	}
	if err := a.confirm(ctx, o.yes, fmt.Sprintf("deletes backup %s of %s", b.Name, b.Spec.Cluster)); err != nil {
		return err
	}
	if o.force {
		if err := c.SkipWaits(ctx, b); err != nil {
			return err
		}
	}
	if err := c.Delete(ctx, b); err != nil {
		return err
	}
	err := a.await(ctx, o.timeout, "backup "+b.Name+" to go", a.command("backup list"), func(ctx context.Context, w *waiter) error {
		return c.WatchBackup(ctx, b, client.Watcher[*v1.Backup]{Lost: w.lost, See: func(seen *v1.Backup) (bool, error) {
			if seen == nil {
				return true, nil
			}
			if state := condition.Of(seen.Status.Conditions, v1.ConditionReady); state.Reason == v1.ReasonCannotRemove && !o.force {
				return false, fmt.Errorf("backup %s: %s\nThe service keeps trying; --force gives up and leaves the file", b.Name, state.Message)
			}
			return false, nil
		}})
	})
	if err == nil {
		_, err = fmt.Fprintf(a.Stdout, "Backup %s is deleted.\n", b.Name)
	}
	return err
}
