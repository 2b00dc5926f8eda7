package backupcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

type restoreOptions struct {
	as     string
	nodes  int32 // negative to use the backup's number
	ignore []string
	wait   cliflag.Wait
}

func newRestoreCommand(a *app.App) *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Restore a backup, in place or as a new cluster",
		Long: `Replace every object of the backup's cluster with the backup's. Its nodes, kubeconfigs, keys and load balancers'
addresses stay. A backup from before an upgrade takes the cluster back to that version. The present objects are
backed up first.

With --as, or if its cluster was deleted, create a new cluster from it, with keys, machines and addresses of its own, and
with the backup's firewall rules. While the original exists, the copy's CronJobs start suspended.

` + volumesNotIncluded,
		Example:           "  wetdock backup restore before-lunch\n  wetdock backup restore before-lunch --as rehearsal",
		ValidArgsFunction: completeBackup(a),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("as") {
				if err := validate.Name("cluster", o.as, validate.MaxClusterName); err != nil {
					return err
				}
			}
			for _, name := range o.ignore {
				if name != string(v1.OverrideBackup) {
					return clierr.Usagef("--ignore takes only %s, not %q", v1.OverrideBackup, name)
				}
			}
			if err := validate.Nodes(o.nodes); err != nil {
				return clierr.Usagef("--nodes %v", err)
			} else if !cmd.Flags().Changed("nodes") {
				o.nodes = -1
			}
			return restoreBackup(cmd.Context(), a, args[0], &o)
		},
	}
	cmd.Flags().StringVar(&o.as, "as", "", "create a new cluster with this `NAME`, and leave the original alone")
	cmd.Flags().Int32Var(&o.nodes, "nodes", 0, "the number of the new cluster's local nodes (default: the backup's)")
	cmd.Flags().StringSliceVar(&o.ignore, "ignore", nil, "`backup` restores in place even if the present objects cannot be backed up first")
	cmd.Flags().BoolVarP(&o.wait.Yes, "yes", "y", false, "do not ask")
	o.wait.AddTo(cmd)
	return cmd
}

func restoreBackup(ctx context.Context, a *app.App, name string, o *restoreOptions) error {
	c, b, err := findBackup(ctx, a, name, false)
	if err != nil {
		return err
	}
	if o.as != "" {
		return restoreAsNew(ctx, a, c, b, o)
	}
	cluster, err := c.Cluster(ctx, b.Spec.Cluster)
	if _, deleted := errors.AsType[*client.NotFoundError](err); deleted {
		return restoreAsNew(ctx, a, c, b, o)
	} else if err != nil {
		return err
	}
	if o.nodes >= 0 {
		return clierr.Usagef("--nodes is for a new cluster; add --as NAME, or leave it out")
	}
	consequence := fmt.Sprintf("replaces every object of cluster %s with those of %s",
		cluster.Name, b.Time().UTC().Format(time.DateTime+" MST"))
	if b.Status.ClusterID != "" && b.Status.ClusterID != cluster.Status.ID {
		consequence += ", which are of an earlier cluster of that name"
	}
	if has := cluster.Status.Version; b.Status.Version != "" && b.Status.Version != has {
		consequence += fmt.Sprintf(", and takes it from Kubernetes %s to %s", has, b.Status.Version)
	}
	if err := a.Confirm(ctx, o.wait.Yes, consequence); err != nil {
		return err
	}
	cluster, err = clusterops.RunOperation(ctx, a, c, cluster,
		userapi.OperationRequest{Type: string(v1.OperationRestore), Backup: b.Name, Ignore: o.ignore}, &o.wait)
	if err != nil {
		return err
	}
	if ops := cluster.Status.Operations; !o.wait.NoWait && len(ops) > 0 && ops[0].Restore != nil {
		if ops[0].Message != "" {
			a.Report.Warn(ops[0].Message)
		}
		if prior := ops[0].Restore.PriorBackup; prior != "" {
			a.Report.Linef("The objects from before the restore are in backup %s.", prior)
		} else {
			a.Report.Warn("the objects from before the restore could not be backed up")
		}
		if ops[0].Restore.RollsBack && cluster.Spec.Upgrades.Paused {
			a.Report.Line("The channel's upgrades are paused, so that the cluster stays at this version.")
		}
	}
	if cluster.Spec.Stopped {
		a.Report.Linef("The cluster stays stopped. To start it: %s", a.CommandLine("cluster start %s", cluster.Name))
	}
	return clusterops.PrintOutcome(a, cluster, &o.wait,
		fmt.Sprintf("Cluster %s is restored from backup %s. %s", cluster.Name, b.Name, volumesNotIncluded))
}

func restoreAsNew(ctx context.Context, a *app.App, c *client.Client, b *v1.Backup, o *restoreOptions) error {
	if err := c.VerifyBackup(ctx, b.Name); err != nil {
		return err
	}
	if b.Status.ClusterSpec == nil {
		return fmt.Errorf("backup %s is not of a cluster, or was stored only just now; see %s", b.Name, a.CommandLine("backup list"))
	}
	want := &v1.Cluster{Spec: specFromBackup(b)}
	want.Name = cmp.Or(o.as, b.Spec.Cluster)
	if o.nodes >= 0 {
		want.Spec.Nodes = o.nodes
	}
	a.Report.Linef("Restoring backup %s as a new cluster. %s", b.Name, volumesNotIncluded)
	if original, err := c.Cluster(ctx, b.Spec.Cluster); err == nil && original.Name != want.Name && original.DeletionTimestamp == nil {
		a.Report.Linef("Its CronJobs start suspended, since cluster %s still exists. Its other workloads run, with the original's Secrets.",
			original.Name)
	}
	if err := clusterops.Create(ctx, a, want, &o.wait); err != nil || o.wait.NoWait {
		return err
	}
	if made, err := c.Cluster(ctx, want.Name); err == nil && len(made.Status.Operations) > 0 && made.Status.Operations[0].Message != "" {
		a.Report.Warn(made.Status.Operations[0].Message)
	}
	return nil
}

// specFromBackup returns the backup's spec without the fields that belong to the original cluster alone.
// For example, two clusters must not both write to its host directories.
func specFromBackup(b *v1.Backup) v1.ClusterSpec {
	spec := *b.Status.ClusterSpec.DeepCopy()
	spec.RestoreFrom = b.Name
	spec.JoinedNodes = 0
	spec.Stopped = false
	spec.DeletionProtection = false
	spec.LocalMachines.Mounts = nil
	return spec
}
