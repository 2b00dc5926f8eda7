package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/client"
	"github.com/wetdock/wetdock/internal/kubeconfig"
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
	cluster, err := a.apply(ctx, c, nil, want, nil)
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
	var nodes int32
	var wait waitFlags
	cmd := &cobra.Command{
		Use:               "scale NAME",
		Short:             "Change the number of local nodes",
		Long:              "Change the number of local nodes. A node that goes is drained first, and its volumes go with it.",
		Example:           "  wetdock cluster scale dev --nodes 3",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("nodes") {
				return usagef("--nodes is missing; give the number of local nodes")
			}
			if err := checkNodes(nodes); err != nil {
				return usagef("--nodes %v", err)
			}
			return a.scaleCluster(cmd.Context(), args[0], nodes, &wait)
		},
	}
	cmd.Flags().Int32Var(&nodes, "nodes", 0, "the number of local nodes")
	wait.addTo(cmd)
	return cmd
}

func (a *App) scaleCluster(ctx context.Context, name string, nodes int32, wait *waitFlags) error {
	c, old, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	want := old.DeepCopy()
	want.Spec.Nodes = nodes
	cluster, err := a.apply(ctx, c, old, want, nil)
	if err == nil && !wait.noWait {
		cluster, err = a.awaitReady(ctx, c, cluster, wait.timeout)
	}
	if err != nil {
		return err
	}
	return a.printResult(cluster, kubeconfig.Merged{}, wait)
}

func (a *App) clusterDeleteCommand() *cobra.Command {
	var yes bool
	var timeout span
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Aliases:           []string{"rm"},
		Short:             "Delete a cluster and all its data",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.deleteCluster(cmd.Context(), args[0], yes, timeout)
		},
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().Bool("force", false, "has no effect: deletion never waits for the cluster's pods")
	timeout.addAsTimeout(cmd)
	return cmd
}

func (a *App) deleteCluster(ctx context.Context, name string, yes bool, timeout span) error {
	c, cluster, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	name = cluster.Name
	if err := a.confirm(ctx, yes, fmt.Sprintf("deletes cluster %s, with its %s and all its data", name, count(cluster.Status.Nodes, "node"))); err != nil {
		return err
	}
	if err := c.Delete(ctx, cluster); err != nil {
		return err
	}
	a.report.linef("Deleting cluster %s", name)
	// There is no way back now, and the wait may be cut short.
	a.forget(ownerOf(c, name))
	err = a.await(ctx, timeout, "cluster "+name+" to go", a.command("cluster list"), func(ctx context.Context, w *waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{Lost: w.lost, See: func(seen *v1.Cluster) (bool, error) {
			if seen != nil {
				w.show(cmp.Or(obstacle(seen.Status.Conditions), "removing its nodes and control plane"))
			}
			return seen == nil, nil
		}})
	})
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "Cluster %s is deleted.\n", name)
	return err
}
