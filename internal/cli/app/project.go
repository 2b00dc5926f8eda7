package app

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/client"
)

// AdoptProject has a command that names no project work in the one that was chosen at sign-in.
// Someone who had no role then gets the first in which they have one now.
func (a *App) AdoptProject(cmd *cobra.Command) {
	config, err := client.FindConfig(a.User) // A command that needs it reports its faults.
	if a.Installed = err == nil && config.Installed; err != nil || config.Login == nil {
		return
	}
	if a.Usual = config.Project; a.Usual == "" && !cmd.Flags().Changed("project") {
		a.Usual = firstProject(cmd.Context(), config)
	}
	if a.Usual != "" && !cmd.Flags().Changed("project") {
		a.Project = a.Usual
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
