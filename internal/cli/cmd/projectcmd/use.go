package projectcmd

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
)

func newUseCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use: "use NAME", Short: "Choose the project of later commands, once you have signed in",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connectTo(a, args[0])
			if err != nil {
				return err
			}
			if c.User == "" {
				return errors.New("the operator's commands work in the project default; give --project for another")
			}
			p, err := c.FindProject(cmd.Context(), c.Project)
			if err != nil {
				return err
			}
			if err := a.User.Edit(client.LoginConfig(a.User), func(old []byte) ([]byte, error) {
				return withNamespace(old, p.Name)
			}); err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.Stdout, "Commands work in the project %s, where you have the role %s.\n", p.Name, p.Role)
			return err
		},
	}
}

func withNamespace(kubeconfig []byte, namespace string) ([]byte, error) {
	file, err := clientcmd.Load(bytes.TrimPrefix(kubeconfig, []byte("\ufeff")))
	if err != nil || file.Contexts[file.CurrentContext] == nil {
		return nil, errors.New("the client's configuration is damaged; sign in again with wetdock login")
	}
	file.Contexts[file.CurrentContext].Namespace = namespace
	return clientcmd.Write(*file)
}
