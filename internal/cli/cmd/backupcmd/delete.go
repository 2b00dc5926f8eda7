package backupcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func newDeleteCommand(a *app.App) *cobra.Command {
	var o cliflag.Remove
	var management bool
	cmd := &cobra.Command{
		Use:               "delete BACKUP",
		Aliases:           []string{"rm"},
		Short:             "Delete a backup and its file",
		ValidArgsFunction: completeBackup(a),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, b, err := findBackup(cmd.Context(), a, args[0], management)
			if err != nil {
				return err
			}
			return deleteBackup(cmd.Context(), a, c, b, &o)
		},
	}
	cmd.Flags().BoolVarP(&o.Yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.Force, "force", false, "delete the Backup object even if its file cannot be deleted, or an operation relies on it")
	addManagementFlag(cmd, &management)
	o.Timeout.AddAsTimeout(cmd)
	return cmd
}

func deleteBackup(ctx context.Context, a *app.App, c *client.Client, b *v1.Backup, o *cliflag.Remove) error {
	if cluster, err := c.Cluster(ctx, b.Spec.Cluster); err == nil && !o.Force {
		if op := cluster.Status.Operation(); op != nil &&
			(op.Upgrade != nil && op.Upgrade.Backup == b.Name || op.Restore != nil && op.Restore.Backup == b.Name) {
			return fmt.Errorf("the %s of cluster %s relies on this backup; wait for its end, or add --force", op.Summary, cluster.Name)
		}
	}
	if err := a.Confirm(ctx, o.Yes, fmt.Sprintf("deletes backup %s of %s", b.Name, b.Spec.Cluster)); err != nil {
		return err
	}
	if o.Force {
		if err := c.SetForceDelete(ctx, b); err != nil {
			return err
		}
	}
	if err := c.Delete(ctx, b); err != nil {
		return err
	}
	goal := "backup " + b.Name + " to be deleted"
	check := a.CommandLine("backup list")
	err := a.Report.Await(ctx, o.Timeout, goal, check, func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchBackup(ctx, b, client.Watcher[*v1.Backup]{OnError: w.ShowRetry, OnChange: func(seen *v1.Backup) (bool, error) {
			if seen == nil {
				return true, nil
			}
			if state := condition.Of(seen.Status.Conditions, v1.ConditionReady); state.Reason == v1.ReasonCannotRemove && !o.Force {
				return false, fmt.Errorf("backup %s: %s\nThe service keeps trying; --force gives up and leaves the file",
					b.Name, state.Message)
			}
			return false, nil
		}})
	})
	if err == nil {
		_, err = fmt.Fprintf(a.Stdout, "Backup %s is deleted.\n", b.Name)
	}
	return err
}
