package clustercmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
)

func newKubeconfigCommand(a *app.App) *cobra.Command {
	var admin bool
	cmd := &cobra.Command{
		Use:   "kubeconfig NAME",
		Short: "Print a cluster's kubeconfig",
		Long: `Print a cluster's kubeconfig. The operator gets the admin kubeconfig. Someone who has signed in gets their own,
which holds no secret and works while they have a role in the project.`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, cluster, err := a.FindCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			var data []byte
			if admin {
				data, err = c.Kubeconfig(cmd.Context(), cluster)
			} else {
				data, err = kubecontext.ClusterKubeconfig(cmd.Context(), c, cluster)
			}
			if err == nil {
				_, err = a.SecretStdout().Write(data)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&admin, "admin", false,
		"print the admin kubeconfig, which needs no service and outlives a revocation; for the project's admins")
	return cmd
}
