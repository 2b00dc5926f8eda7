package projectcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func newCreateCommand(a *app.App) *cobra.Command {
	var o quotaFlags
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a project",
		Long: `Create a project. Unless the flags say otherwise, it may have 5 clusters with 2Gi of etcd each, 20Gi of backups
and 10Gi of loaded images, and its users cannot add local nodes. The value unset lifts a limit.`,
		Example: "  wetdock project create shop --clusters 3 --external-addresses 2 --backup-space 20Gi",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := validate.Name("project", args[0], validate.MaxName); err != nil {
				return err
			}
			c, err := connectTo(a, args[0])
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
				if err := awaitProjectReady(cmd.Context(), a, c, p, o.timeout); err != nil {
					return err
				}
				p, err = c.ChangeProject(cmd.Context(), o.apply)
				if err != nil {
					return err
				}
			}
			return awaitAndPrint(cmd.Context(), a, c, p, &o,
				fmt.Sprintf("Project %s is ready. To let someone in: wetdock project grant %[1]s USER --role member", p.Name))
		},
	}
	o.addTo(cmd)
	return cmd
}

func newSetCommand(a *app.App) *cobra.Command {
	var o quotaFlags
	cmd := &cobra.Command{
		Use: "set NAME", Short: "Change a project's quota",
		Long:    "Change a project's quota. A lower one takes nothing away, and lets nothing grow. The value unset removes one.",
		Example: "  wetdock project set shop --local-nodes 4 --clusters unset",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(o.changes) == 0 {
				return clierr.Usagef("there is nothing to change; give a quota, such as --clusters 3")
			}
			c, err := connectTo(a, args[0])
			if err != nil {
				return err
			}
			p, err := c.ChangeProject(cmd.Context(), o.apply)
			if err != nil {
				return err
			}
			return awaitAndPrint(cmd.Context(), a, c, p, &o, fmt.Sprintf("Project %s has its new quota.", p.Name))
		},
	}
	o.addTo(cmd)
	return cmd
}

func awaitAndPrint(ctx context.Context, a *app.App, c *client.Client, p *v1.Project, o *quotaFlags, result string) error {
	var given v1.ProjectSpec
	o.apply(&given)
	if given.Quota.LocalNodes != nil && *given.Quota.LocalNodes > 0 {
		a.Report.Warn("a local machine is not a security boundary: this project's members can become root on the service's host")
	}
	if err := awaitProjectReady(ctx, a, c, p, o.timeout); err != nil {
		return err
	}
	_, err := fmt.Fprintln(a.Stdout, result)
	return err
}

func awaitProjectReady(ctx context.Context, a *app.App, c *client.Client, p *v1.Project, timeout cliflag.Duration) error {
	return awaitProject(ctx, a, c, p, timeout, "to be ready", func(seen *v1.Project) (bool, error) {
		if seen == nil || seen.DeletionTimestamp != nil {
			return false, fmt.Errorf("project %s is being deleted", p.Name)
		}
		return seen.Status.ObservedGeneration >= p.Generation && condition.Of(seen.Status.Conditions, v1.ConditionReady).Done, nil
	})
}

func awaitProject(
	ctx context.Context, a *app.App, c *client.Client, p *v1.Project, timeout cliflag.Duration, goal string, done func(*v1.Project) (bool, error),
) error {
	return a.Report.Await(ctx, timeout, "project "+p.Name+" "+goal,
		"wetdock project list", func(ctx context.Context, w *progress.Waiter) error {
			return c.WatchProject(ctx, p, client.Watcher[*v1.Project]{OnError: w.ShowRetry, OnChange: func(seen *v1.Project) (bool, error) {
				if seen != nil && clusterstatus.NotReadyMessage(seen.Status.Conditions) != "" {
					w.Show(clusterstatus.NotReadyMessage(seen.Status.Conditions))
				}
				return done(seen)
			}})
		})
}
