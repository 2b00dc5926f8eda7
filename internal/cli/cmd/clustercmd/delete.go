package clustercmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func newDeleteCommand(a *app.App) *cobra.Command {
	var o cliflag.Remove
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Delete a cluster",
		Long: `Delete a cluster. Nothing inside the cluster can hold that up, and its pods are not waited for.
Its volumes are erased, except those whose reclaim policy is Retain: see wetdock volume list.
Its joined machines clean themselves; one that is offline does so when it next connects.
A last backup of its objects is kept for 7 days.`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			return deleteCluster(cmd.Context(), a, args[0], &o)
		},
	}
	cmd.Flags().BoolVarP(&o.Yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.Force, "force", false,
		"keep no last backup, and do not wait for joined machines to clean themselves; they still do")
	o.Timeout.AddAsTimeout(cmd)
	return cmd
}

func deleteCluster(ctx context.Context, a *app.App, name string, o *cliflag.Remove) error {
	c, cluster, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	name = cluster.Name
	if cluster.Spec.DeletionProtection && cluster.DeletionTimestamp == nil {
		return fmt.Errorf("cluster %s is protected from deletion; to lift that, run %s",
			name, a.CommandLine("cluster protect %s --off", name))
	}
	held, err := clusterops.VolumesOn(ctx, c, func(v v1.VolumeSpec) bool { return v.ClusterID == cluster.Status.ID })
	if err != nil {
		return err
	}
	consequence := fmt.Sprintf("deletes cluster %s, with its %s", name, output.Count(cluster.Status.Nodes, "node"))
	if o.Force {
		consequence += ", and keeps no last backup"
	}
	if err := a.Confirm(ctx, o.Yes, held.AppendTo(consequence)); err != nil {
		return err
	}
	if state := condition.Of(cluster.Status.Conditions, v1.ConditionControlPlaneReady); state.Reason == v1.ReasonDiskFull {
		a.Report.Warn(state.Message)
	}
	if err := c.ConfirmVolumeLoss(ctx, cluster, held.Names()); err != nil {
		return err
	}
	if o.Force {
		if err := c.SetForceDelete(ctx, cluster); err != nil {
			return err
		}
	}
	if err := c.Delete(ctx, cluster); err != nil {
		return err
	}
	a.Report.Linef("Deleting cluster %s", name)
	// The deletion cannot be undone now, and the wait below may be interrupted, so the context is removed first.
	kubecontext.Remove(a, kubecontext.OwnerOf(c, name))
	goal := "cluster " + name + " to be deleted"
	check := a.CommandLine("cluster list")
	err = a.Report.Await(ctx, o.Timeout, goal, check, func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{OnError: w.ShowRetry, OnChange: func(seen *v1.Cluster) (bool, error) {
			if seen != nil {
				w.Show(cmp.Or(clusterstatus.Of(seen).Message, "removing its nodes and control plane"))
			}
			return seen == nil, nil
		}})
	})
	if err != nil {
		return err
	}
	if cluster.Status.Nodes > cluster.Status.LocalNodes {
		removals, _ := c.Removals(ctx, cluster.Status.ID) // The list only improves the message.
		for _, r := range removals {
			a.Report.Linef("Machine %s has not cleaned itself yet, and will when its agent reaches the service.", r.Spec.NodeName)
		}
	}
	reportRetainedVolumes(ctx, a, c, cluster)
	if !o.Force && cluster.Status.Replicas > 0 {
		reportLastBackup(ctx, a, c, cluster)
	}
	_, err = fmt.Fprintf(a.Stdout, "Cluster %s is deleted.\n", name)
	return err
}

// reportLastBackup prints the backup from which a deleted cluster can be restored.
func reportLastBackup(ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster) {
	all, err := c.Backups(ctx)
	if err != nil {
		return // The deletion has succeeded anyway.
	}
	i := slices.IndexFunc(all, func(b v1.Backup) bool { return b.Name == schedule.LastName(cluster) })
	switch {
	case i < 0:
		a.Report.Warn("no last backup was made; for earlier ones, see " + a.CommandLine("backup list %s", cluster.Name))
	case schedule.Stored(&all[i]) && all[i].Status.Expires != nil:
		a.Report.Linef("Its objects, but not its volumes, can be restored until %s: %s",
			all[i].Status.Expires.UTC().Format(output.MinuteFormat), a.CommandLine("backup restore %s", all[i].Name))
	default:
		a.Report.Warn("no last backup was made: " + condition.Of(all[i].Status.Conditions, v1.ConditionReady).Message)
	}
}

// reportRetainedVolumes prints how many of a deleted cluster's volumes remain.
func reportRetainedVolumes(ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster) {
	all, _ := c.Volumes(ctx) // The list only improves the message.
	kept := slices.DeleteFunc(all, func(v v1.Volume) bool { return v.Spec.ClusterID != cluster.Status.ID || v.DeletionTimestamp != nil })
	if len(kept) > 0 {
		a.Report.Linef("Kept: %s. See %s", output.Count(len(kept), "volume"), a.CommandLine("volume list %s", cluster.Name))
	}
}
