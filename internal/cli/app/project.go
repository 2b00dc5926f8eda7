package app

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/client"
)

// ApplyDefaultProject selects the project that was chosen at sign-in, unless the command has --project.
// A user who had no role at sign-in gets the first project in which they have one now.
func (a *App) ApplyDefaultProject(cmd *cobra.Command) {
	config, err := client.FindConfig(a.User) // A command that needs the configuration reports the error.
	a.OnKubernetes = err == nil && config.OnKubernetes
	if err != nil || config.Login == nil {
		return
	}
	a.DefaultProject = config.Project
	if a.DefaultProject == "" && !cmd.Flags().Changed("project") {
		a.DefaultProject = firstProject(cmd.Context(), config)
	}
	if a.DefaultProject != "" && !cmd.Flags().Changed("project") {
		a.Project = a.DefaultProject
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
