package clustercmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/clusterspec"
)

func newCreateCommand(a *app.App) *cobra.Command {
	var spec clusterspec.Flags
	var wait cliflag.Wait
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a cluster",
		Long: `Create a cluster, wait until it is ready, and add its context to the kubeconfig.
It has no local nodes unless --nodes says so. For every other setting, see wetdock up -f.`,
		Example: "  wetdock cluster create staging --nodes 3 --version 1.33",
		RunE: func(cmd *cobra.Command, args []string) error {
			want, err := spec.Cluster(args[0])
			if err != nil {
				return err
			}
			wait.RequestedFields = spec.Paths()
			return clusterops.Create(cmd.Context(), a, want, &wait)
		},
	}
	spec.AddTo(cmd, 0)
	wait.AddTo(cmd)
	return cmd
}
