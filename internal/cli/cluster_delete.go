package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func (a *App) clusterDeleteCommand() *cobra.Command {
	var o removeOptions
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Delete a cluster",
		Long: `Delete a cluster. Nothing inside the cluster can hold that up, and its pods are not waited for.
Its volumes are erased, except those whose reclaim policy is Retain: see wetdock volume list.
Its joined machines clean themselves; one that is offline does so when it next connects.
A last backup of its objects is kept for 7 days.`,
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.deleteCluster(cmd.Context(), args[0], &o)
		},
	}
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.force, "force", false, "keep no last backup, and do not wait for joined machines to clean themselves; they still do")
	o.timeout.addAsTimeout(cmd)
	return cmd
}

func (a *App) deleteCluster(ctx context.Context, name string, o *removeOptions) error {
	c, cluster, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	name = cluster.Name
	if cluster.Spec.DeletionProtection && cluster.DeletionTimestamp == nil {
		return fmt.Errorf("cluster %s is protected from deletion; to lift that, run %s", name, a.command("cluster protect %s --off", name))
	}
	held, err := volumesOn(ctx, c, func(v v1.VolumeSpec) bool { return v.ClusterID == cluster.Status.ID })
	if err != nil {
		return err
	}
	consequence := fmt.Sprintf("deletes cluster %s, with its %s", name, count(cluster.Status.Nodes, "node"))
	if o.force {
		consequence += ", and keeps no last backup"
	}
	if err := a.confirm(ctx, o.yes, held.After(consequence)); err != nil {
		return err
	}
	if state := condition.Of(cluster.Status.Conditions, v1.ConditionControlPlaneReady); state.Reason == "DiskFull" {
		a.report.warn(state.Message)
	}
	if err := c.GiveUpVolumes(ctx, cluster, held.Names()); err != nil {
		return err
	}
	if o.force {
		if err := c.SkipWaits(ctx, cluster); err != nil {
			return err
		}
	}
	if err := c.Delete(ctx, cluster); err != nil {
		return err
	}
	a.report.linef("Deleting cluster %s", name)
	// There is no way back now, and the wait may be cut short.
	a.forget(ownerOf(c, name))
	err = a.await(ctx, o.timeout, "cluster "+name+" to go", a.command("cluster list"), func(ctx context.Context, w *waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{Lost: w.lost, See: func(seen *v1.Cluster) (bool, error) {
			if seen != nil {
				w.show(cmp.Or(stateOf(seen).message, "removing its nodes and control plane"))
			}
			return seen == nil, nil
		}})
	})
	if err != nil {
		return err
	}
	if cluster.Status.Nodes > cluster.Status.LocalNodes {
		removals, _ := c.Removals(ctx, cluster.Status.ID) // They only improve the message.
		for _, r := range removals {
			a.report.linef("Machine %s has not cleaned itself yet, and will when its agent reaches the service.", r.Spec.NodeName)
		}
	}
	a.reportKept(ctx, c, cluster)
	if !o.force && cluster.Status.Replicas > 0 {
		a.reportLastBackup(ctx, c, cluster)
	}
	_, err = fmt.Fprintf(a.Stdout, "Cluster %s is deleted.\n", name)
	return err
}

// reportLastBackup says what a deleted cluster can be restored from.
func (a *App) reportLastBackup(ctx context.Context, c *client.Client, cluster *v1.Cluster) {
	all, err := c.Backups(ctx)
	if err != nil {
		return // The deletion is done all the same.
	}
	i := slices.IndexFunc(all, func(b v1.Backup) bool { return b.Name == schedule.LastName(cluster) })
	switch {
	case i < 0:
		a.report.warn("no last backup was made; for earlier ones, see " + a.command("backup list %s", cluster.Name))
	case schedule.Stored(&all[i]) && all[i].Status.Expires != nil:
		a.report.linef("Its objects, but not its volumes, can be restored until %s: %s",
			all[i].Status.Expires.UTC().Format(minuteFormat), a.command("backup restore %s", all[i].Name))
	default:
		a.report.warn("no last backup was made: " + condition.Of(all[i].Status.Conditions, v1.ConditionReady).Message)
	}
}

func (a *App) clusterProtectCommand() *cobra.Command {
	var off bool
	cmd := &cobra.Command{
		Use:               "protect NAME",
		Short:             "Protect a cluster from deletion",
		Long:              "Make the management API refuse to delete a cluster, whoever asks. wetdock down --purge then needs --including with its name.",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, old, err := a.findCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if old.DeletionTimestamp != nil {
				return fmt.Errorf("cluster %s is already being deleted", old.Name)
			}
			want, result := old.DeepCopy(), "is protected from deletion"
			if want.Spec.DeletionProtection = !off; off {
				result = "can be deleted"
			}
			if _, err := c.SaveCluster(cmd.Context(), old, want); err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.Stdout, "Cluster %s %s.\n", old.Name, result)
			return err
		},
	}
	cmd.Flags().BoolVar(&off, "off", false, "lift the protection")
	return cmd
}
