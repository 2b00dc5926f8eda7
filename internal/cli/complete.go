package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/userfile"
)

// completeTimeout keeps a service that is slow from freezing the shell.
const completeTimeout = 3 * time.Second

func (a *App) completeCluster(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.complete(cmd, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		clusters, _ := c.Clusters(ctx)
		for _, cluster := range clusters {
			names = append(names, cluster.Name)
		}
		return names
	})
}

func (a *App) completeNode(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.complete(cmd, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		machines, _ := c.Machines(ctx, args[0])
		for _, m := range machines {
			names = append(names, m.Spec.NodeName)
		}
		return names
	})
}

func (a *App) completeClusterAndNode(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 1 {
		return a.completeNode(cmd, args, prefix)
	}
	return a.completeCluster(cmd, args, prefix)
}

// complete offers nothing where it fails: the shell has no place for an error.
func (a *App) complete(cmd *cobra.Command, prefix string, list func(context.Context, *client.Client) []string) (matches []string, _ cobra.ShellCompDirective) {
	a.user, _ = userfile.Find()
	a.adoptProject(cmd)
	if c, err := a.connect(); err == nil {
		ctx, cancel := context.WithTimeout(cmd.Context(), completeTimeout)
		defer cancel()
		for _, name := range list(ctx, c) {
			if strings.HasPrefix(name, prefix) {
				matches = append(matches, name)
			}
		}
	}
	return matches, cobra.ShellCompDirectiveNoFileComp
}
