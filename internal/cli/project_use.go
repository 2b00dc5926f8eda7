package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/cli/client"
)

// adoptProject has a command that names no project work in the one that was chosen at sign-in.
// Someone who had no role then gets the first in which they have one now.
func (a *App) adoptProject(cmd *cobra.Command) {
	config, err := client.FindConfig(a.user) // A command that needs it reports its faults.
	if a.installed = err == nil && config.Installed; err != nil || config.Login == nil {
		return
	}
	if a.usual = config.Project; a.usual == "" && !cmd.Flags().Changed("project") {
		a.usual = firstProject(cmd.Context(), config)
	}
	if a.usual != "" && !cmd.Flags().Changed("project") {
		a.project = a.usual
	}
}

func firstProject(ctx context.Context, config *client.Config) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	c, err := client.New(config, "")
	if err != nil {
		return ""
	}
	if projects, err := c.Projects(ctx); err == nil && len(projects.Items) > 0 {
		return projects.Items[0].Name
	}
	return ""
}

func (a *App) projectUseCommand() *cobra.Command {
	return &cobra.Command{
		Use: "use NAME", Short: "Choose the project of later commands, once you have signed in",
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.connectTo(args[0])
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
			if err := a.user.Edit(client.LoginConfig(a.user), func(old []byte) ([]byte, error) { return withNamespace(old, p.Name) }); err != nil {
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
