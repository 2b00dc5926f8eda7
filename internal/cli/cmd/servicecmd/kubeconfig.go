package servicecmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// NewKubeconfig returns the kubeconfig command.
func NewKubeconfig(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print the management API's kubeconfig",
		Long:  "Print the management API's kubeconfig. For that of a cluster, use wetdock cluster kubeconfig.",
		RunE: func(*cobra.Command, []string) error {
			config, err := client.FindConfig(a.User)
			if err != nil {
				return err
			}
			data := config.Data
			if config.Login != nil {
				data, err = kubecontext.WithPlugin(data, userapi.Plugin(config.Service(), config.Login.User, "", ""))
				if err != nil {
					return err
				}
			}
			_, err = a.SecretStdout().Write(data)
			return err
		},
	}
}
