package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func (a *App) projectCreateCommand() *cobra.Command {
	var o quotaFlags
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a project",
		Long: `Create a project. Unless the flags say otherwise, it may have 5 clusters with 2Gi of etcd each, 20Gi of backups
and 10Gi of loaded images, and its people can add no local nodes. The value unset lifts a limit.`,
		Example: "  wetdock project create shop --clusters 3 --external-addresses 2 --backup-space 20Gi",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkName("project", args[0], maxLabel); err != nil {
				return err
			}
			c, err := a.connectTo(args[0])
			if err != nil {
				return err
			}
			p := &v1.Project{}
			p.Name = c.Project
			o.apply(&p.Spec)
			if err := c.CreateProject(cmd.Context(), p); err != nil {
				return err
			}
			if o.unsets {
				// The service fills in the defaults first.
				if err := a.awaitProjectReady(cmd.Context(), c, p, o.timeout); err != nil {
					return err
				}
				if p, err = c.ChangeProject(cmd.Context(), o.apply); err != nil {
					return err
				}
			}
			return a.settleProject(cmd.Context(), c, p, &o, fmt.Sprintf("Project %s is ready. To let someone in: wetdock project grant %[1]s USER --role member", p.Name))
		},
	}
	o.addTo(cmd)
	return cmd
}

func (a *App) projectSetCommand() *cobra.Command {
	var o quotaFlags
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Change a project's quota",
		Long:    "Change a project's quota. A lower one takes nothing away, and lets nothing grow. The value unset removes one.",
		Example: "  wetdock project set shop --local-nodes 4 --clusters unset",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(o.changes) == 0 {
				return usagef("there is nothing to change; give a quota, such as --clusters 3")
			}
			c, err := a.connectTo(args[0])
			if err != nil {
				return err
			}
			p, err := c.ChangeProject(cmd.Context(), o.apply)
			if err != nil {
				return err
			}
			return a.settleProject(cmd.Context(), c, p, &o, fmt.Sprintf("Project %s has its new quota.", p.Name))
		},
	}
	o.addTo(cmd)
	return cmd
}

func (a *App) settleProject(ctx context.Context, c *client.Client, p *v1.Project, o *quotaFlags, result string) error {
	var given v1.ProjectSpec
	if o.apply(&given); given.Quota.LocalNodes != nil && *given.Quota.LocalNodes > 0 {
		a.report.warn("a local machine is no security boundary: this project's members can become root on the service's host")
	}
	if err := a.awaitProjectReady(ctx, c, p, o.timeout); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.Stdout, result)
	return err
}

func (a *App) awaitProjectReady(ctx context.Context, c *client.Client, p *v1.Project, timeout span) error {
	return a.awaitProject(ctx, c, p, timeout, "to be ready", func(seen *v1.Project) (bool, error) {
		if seen == nil || seen.DeletionTimestamp != nil {
			return false, fmt.Errorf("project %s is being deleted", p.Name)
		}
		return seen.Status.ObservedGeneration >= p.Generation && condition.Of(seen.Status.Conditions, v1.ConditionReady).Done, nil
	})
}

func (a *App) awaitProject(ctx context.Context, c *client.Client, p *v1.Project, timeout span, goal string, done func(*v1.Project) (bool, error)) error {
	return a.await(ctx, timeout, "project "+p.Name+" "+goal, "wetdock project list", func(ctx context.Context, w *waiter) error {
		return c.WatchProject(ctx, p, client.Watcher[*v1.Project]{Lost: w.lost, See: func(seen *v1.Project) (bool, error) {
			if seen != nil && obstacle(seen.Status.Conditions) != "" {
				w.show(obstacle(seen.Status.Conditions))
			}
			return done(seen)
		}})
	})
}

func (a *App) projectDeleteCommand() *cobra.Command {
	var o removeOptions
	cmd := &cobra.Command{
		Use: "delete NAME", Aliases: []string{"rm"}, Short: "Delete a project that has no clusters",
		Long: "Delete a project that has no clusters, with its roles, tokens, Secrets, firewall rules and backups. If it has backups, that needs a yes. A script needs none for those of deleted clusters, which expire anyway.",
		RunE: func(cmd *cobra.Command, args []string) error { return a.deleteProject(cmd.Context(), args[0], &o) },
	}
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	o.timeout.addAsTimeout(cmd)
	return cmd
}

func (a *App) deleteProject(ctx context.Context, name string, o *removeOptions) error {
	c, err := a.connectTo(name)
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
			p.Name, count(len(clusters), "cluster"), clusters[0].Name)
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
	// The backups of deleted clusters take no quota. They hold up no script, but a person is asked.
	consequence := fmt.Sprintf("deletes project %s, with its %s", p.Name, count(len(backups), "backup"))
	unasked := len(backups) == 0 || p.Used.BackupSpace == 0 && !isTerminal(a.Stdin)
	if err := a.confirm(ctx, o.yes || unasked, consequence); err != nil {
		return err
	}
	if unasked && len(backups) > 0 {
		a.report.warn("this " + consequence)
	}
	if err := c.Delete(ctx, &p.Project); err != nil {
		return err
	}
	if err := a.awaitProject(ctx, c, &p.Project, o.timeout, "to go", func(seen *v1.Project) (bool, error) { return seen == nil, nil }); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "Project %s is deleted.\n", p.Name)
	return err
}
