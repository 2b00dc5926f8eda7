package clustercmd

import (
	"context"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/clusterspec"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
)

func newScaleCommand(a *app.App) *cobra.Command {
	var spec clusterspec.Flags
	var wait cliflag.Wait
	cmd := &cobra.Command{
		Use:   "scale NAME",
		Short: "Change the number of nodes or replicas",
		Long: `Change the number of local nodes, of the joined ones to expect, or of the control plane's replicas.
A node is drained before it is removed. Nodes without volumes are removed first. If one with volumes must be removed, that needs confirmation:
those whose reclaim policy is Delete are erased, and the others kept.`,
		Example:           "  wetdock cluster scale dev --nodes 3",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !spec.Given("nodes") && !spec.Given("joined-nodes") && !spec.Given("replicas") {
				return clierr.Usagef("--nodes is missing; give the number of local nodes, or else --replicas")
			}
			if err := spec.Override(&v1.ClusterSpec{}); err != nil {
				return err
			}
			return scaleCluster(cmd.Context(), a, args[0], &spec, &wait)
		},
	}
	spec.AddCountsTo(cmd, 0)
	wait.AddTo(cmd)
	cmd.Flags().BoolVarP(&wait.Yes, "yes", "y", false, "do not ask")
	return cmd
}

func scaleCluster(ctx context.Context, a *app.App, name string, spec *clusterspec.Flags, wait *cliflag.Wait) error {
	c, old, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	want := old.DeepCopy()
	if err := spec.Override(&want.Spec); err != nil {
		return err
	}
	change := clusterops.PatchChange(c, old, want)
	change.Yes = wait.Yes
	change.SetsNodes = spec.Given("nodes")
	cluster, err := clusterops.Commit(ctx, a, c, change)
	if err == nil && !wait.NoWait {
		cluster, err = clusterops.AwaitReady(ctx, a, c, cluster, wait.Timeout, spec.Paths()...)
	}
	if err != nil {
		return err
	}
	return clusterops.PrintResult(a, cluster, kubeconfig.Merged{}, wait)
}
