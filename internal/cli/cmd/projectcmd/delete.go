package projectcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
)

func newDeleteCommand(a *app.App) *cobra.Command {
	var o cliflag.Remove
	cmd := &cobra.Command{
		Use: "delete NAME", Aliases: []string{"rm"}, Short: "Delete a project that has no clusters",
		Long: "Delete a project that has no clusters, with its roles, tokens, Secrets, firewall rules and backups. If it has backups, that needs confirmation. A script need not confirm for those of deleted clusters, which expire anyway.",
		RunE: func(cmd *cobra.Command, args []string) error { return deleteProject(cmd.Context(), a, args[0], &o) },
	}
	cmd.Flags().BoolVarP(&o.Yes, "yes", "y", false, "do not ask")
	o.Timeout.AddAsTimeout(cmd)
	return cmd
}

func deleteProject(ctx context.Context, a *app.App, name string, o *cliflag.Remove) error {
	c, err := connectTo(a, name)
	if err != nil {
		return err
	}
	p, err := c.FindProject(ctx, c.Project)
	if err != nil {
		return err
	}
	clusters, err := c.Clusters(ctx)
	switch {
	case err != nil:
		return err
	case p.Name == v1.DefaultProject:
		return errors.New("every service has the project default; it cannot be deleted")
	case len(clusters) > 0:
		return fmt.Errorf("project %s still has %s; delete each first, such as with: wetdock cluster delete %s --project %[1]s",
			p.Name, output.Count(len(clusters), "cluster"), clusters[0].Name)
	}
	volumes, err := c.Volumes(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(volumes, v1.BlocksProjectDeletion); i >= 0 {
		return fmt.Errorf("project %s still has volumes that were kept; see wetdock volume list, and delete each first, such as with: wetdock volume delete %s --project %[1]s",
			p.Name, volumes[i].Name)
	}
	backups, err := c.Backups(ctx)
	if err != nil {
		return err
	}
	// The backups of deleted clusters use no quota. A script need not confirm their loss, but a user at a terminal is asked.
	consequence := fmt.Sprintf("deletes project %s, with its %s", p.Name, output.Count(len(backups), "backup"))
	unasked := len(backups) == 0 || p.Used.BackupSpace == 0 && !output.IsTerminal(a.Stdin)
	if err := a.Confirm(ctx, o.Yes || unasked, consequence); err != nil {
		return err
	}
	if unasked && len(backups) > 0 {
		a.Report.Warn("this " + consequence)
	}
	if err := c.Delete(ctx, &p.Project); err != nil {
		return err
	}
	if err := awaitProject(ctx, a, c, &p.Project, o.Timeout, "to be deleted",
		func(seen *v1.Project) (bool, error) { return seen == nil, nil }); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "Project %s is deleted.\n", p.Name)
	return err
}
