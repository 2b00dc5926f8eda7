package app

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/userfile"
)

// completeTimeout keeps a slow service from freezing the shell.
const completeTimeout = 3 * time.Second

// CompleteCluster completes a cluster's name as the first argument.
func (a *App) CompleteCluster(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.Complete(cmd, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		clusters, _ := c.Clusters(ctx)
		for _, cluster := range clusters {
			names = append(names, cluster.Name)
		}
		return names
	})
}

// CompleteNode completes the name of a node of the cluster in the first argument.
func (a *App) CompleteNode(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.Complete(cmd, prefix, func(ctx context.Context, c *client.Client) (names []string) {
		machines, _ := c.Machines(ctx, args[0])
		for _, m := range machines {
			names = append(names, m.Spec.NodeName)
		}
		return names
	})
}

// CompleteClusterAndNode completes the arguments CLUSTER NODE.
func (a *App) CompleteClusterAndNode(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) == 1 {
		return a.CompleteNode(cmd, args, prefix)
	}
	return a.CompleteCluster(cmd, args, prefix)
}

// Complete returns the names from list that start with prefix. It ignores errors, because the shell cannot show them.
func (a *App) Complete(
	cmd *cobra.Command, prefix string, list func(context.Context, *client.Client) []string,
) (matches []string, _ cobra.ShellCompDirective) {
	a.User, _ = userfile.Find()
	a.ApplyDefaultProject(cmd)
	if c, err := a.Connect(); err == nil {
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
