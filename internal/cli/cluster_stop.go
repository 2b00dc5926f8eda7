package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (a *App) clusterStopCommand() *cobra.Command {
	var wait waitFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "stop NAME",
		Short: "Stop a cluster, and keep its data and addresses",
		Long: `End a cluster's control plane, router and local machines, so that it uses no memory or CPU.
Pods on local machines get their preStop hooks, SIGTERM and their grace period, up to 2 minutes, and run again
when the cluster starts. Those on joined machines run on.`,
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.findCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if cluster, err = a.operate(cmd.Context(), c, cluster, userapi.OperationRequest{Type: string(v1.OperationStop), Hurried: force}, &wait); err != nil {
				return err
			}
			return a.printOutcome(cluster, &wait, fmt.Sprintf("Cluster %s is stopped. To start it again: %s", cluster.Name, a.command("cluster start %s", cluster.Name)))
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "kill the pods at once")
	wait.addTo(cmd)
	return cmd
}

func (a *App) clusterStartCommand() *cobra.Command {
	var wait waitFlags
	cmd := &cobra.Command{
		Use:               "start NAME",
		Short:             "Start a stopped cluster",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.findCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if cluster, err = a.startCluster(cmd.Context(), c, cluster); err == nil && !wait.noWait {
				cluster, err = a.awaitReady(cmd.Context(), c, cluster, wait.timeout)
			}
			if err != nil {
				return err
			}
			return a.printResult(cluster, kubeconfig.Merged{}, &wait)
		},
	}
	wait.addTo(cmd)
	return cmd
}

// startCluster only begins the start. Its steps are those of any cluster on its way to Ready.
func (a *App) startCluster(ctx context.Context, c *client.Client, cluster *v1.Cluster) (*v1.Cluster, error) {
	return a.operate(ctx, c, cluster, userapi.OperationRequest{Type: string(v1.OperationStart)}, &waitFlags{noWait: true})
}
