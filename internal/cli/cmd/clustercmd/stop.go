package clustercmd

import (
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func newStopCommand(a *app.App) *cobra.Command {
	var wait cliflag.Wait
	var force bool
	cmd := &cobra.Command{
		Use:   "stop NAME",
		Short: "Stop a cluster, and keep its data and addresses",
		Long: `Stop a cluster's control plane, router and local machines, so that it uses no memory or CPU.
Pods on local machines get their preStop hooks, SIGTERM and their grace period, up to 2 minutes, and run again
when the cluster starts. Those on joined machines keep running.`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.FindCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			cluster, err = clusterops.RunOperation(cmd.Context(), a, c, cluster,
				userapi.OperationRequest{Type: string(v1.OperationStop), Hurried: force}, &wait)
			if err != nil {
				return err
			}
			return clusterops.PrintOutcome(a, cluster, &wait,
				fmt.Sprintf("Cluster %s is stopped. To start it again: %s", cluster.Name, a.CommandLine("cluster start %s", cluster.Name)))
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "kill the pods at once")
	wait.AddTo(cmd)
	return cmd
}

func newStartCommand(a *app.App) *cobra.Command {
	var wait cliflag.Wait
	cmd := &cobra.Command{
		Use:               "start NAME",
		Short:             "Start a stopped cluster",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.FindCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			cluster, err = clusterops.Start(cmd.Context(), a, c, cluster)
			if err == nil && !wait.NoWait {
				cluster, err = clusterops.AwaitReady(cmd.Context(), a, c, cluster, wait.Timeout)
			}
			if err != nil {
				return err
			}
			return clusterops.PrintResult(a, cluster, kubeconfig.Merged{}, &wait)
		},
	}
	wait.AddTo(cmd)
	return cmd
}
