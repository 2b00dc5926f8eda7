package cli

import (
	"context"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
)

func (a *App) clusterCreateCommand() *cobra.Command {
	var spec specFlags
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a cluster",
		Long: `Create a cluster, wait until it is ready, and add its context to the kubeconfig.
It has no local nodes unless --nodes says so. For every other setting, see wetdock up -f.`,
		Example: "  wetdock cluster create staging --nodes 3 --version 1.33",
		RunE: func(cmd *cobra.Command, args []string) error {
			want, err := spec.cluster(args[0])
			if err != nil {
				return err
			}
			wait.asked = spec.paths()
			return a.createCluster(cmd.Context(), want, &wait)
		},
	}
	spec.addTo(cmd, 0)
	wait.addTo(cmd)
	return cmd
}

func (a *App) createCluster(ctx context.Context, want *v1.Cluster, wait *waitFlags) error {
	if !wait.noWait {
		if err := a.checkKubeconfig(want.Name); err != nil {
			return err
		}
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	cluster, err := a.apply(ctx, c, nil, want, false)
	if err != nil {
		return err
	}
	cluster, merged, err := a.deliver(ctx, c, cluster, wait, false)
	if err != nil {
		return err
	}
	return a.printResult(cluster, merged, wait)
}

func (a *App) clusterScaleCommand() *cobra.Command {
	var spec specFlags
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "scale NAME",
		Short: "Change the number of nodes or replicas",
		Long: `Change the number of local nodes, of the joined ones to expect, or of the control plane's replicas.
A node that goes is drained first. Nodes without volumes go first. If one with volumes must go, that needs a yes:
those whose reclaim policy is Delete are erased, and the others kept.`,
		Example:           "  wetdock cluster scale dev --nodes 3",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !spec.given("nodes") && !spec.given("joined-nodes") && !spec.given("replicas") {
				return usagef("--nodes is missing; give the number of local nodes, or else --replicas")
			}
			if err := spec.override(&v1.ClusterSpec{}); err != nil {
				return err
			}
			return a.scaleCluster(cmd.Context(), args[0], &spec, &wait)
		},
	}
	spec.addCountsTo(cmd, 0)
	wait.addTo(cmd)
	cmd.Flags().BoolVarP(&wait.yes, "yes", "y", false, "do not ask")
	return cmd
}

func (a *App) scaleCluster(ctx context.Context, name string, spec *specFlags, wait *waitFlags) error {
	c, old, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	want := old.DeepCopy()
	if err := spec.override(&want.Spec); err != nil {
		return err
	}
	change := patchChange(c, old, want)
	change.yes, change.setsNodes = wait.yes, spec.given("nodes")
	cluster, err := a.commit(ctx, c, change)
	if err == nil && !wait.noWait {
		cluster, err = a.awaitReady(ctx, c, cluster, wait.timeout, spec.paths()...)
	}
	if err != nil {
		return err
	}
	return a.printResult(cluster, kubeconfig.Merged{}, wait)
}
