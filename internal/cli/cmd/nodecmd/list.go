package nodecmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
)

func newListCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:               "list CLUSTER",
		Aliases:           []string{"ls"},
		Short:             "List a cluster's nodes, with the state of their tunnels",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.FindCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			machines, err := c.Machines(cmd.Context(), cluster.Name)
			switch {
			case err != nil:
				return err
			case f.JSON():
				return output.Items(a.Stdout, output.CleanObjects(machines, "Machine"))
			case len(machines) == 0:
				a.Report.Linef("Cluster %s has no nodes. %s", cluster.Name, clusterops.NodeHint(a, cluster.Name))
				return nil
			}
			return output.Table(a.Stdout, clusterstatus.MachineRows(machines, time.Now()))
		},
	}
	f.AddTo(cmd)
	return cmd
}
