// Package internalcmd implements the hidden commands wetdock agent and wetdock internal, which wetdock starts itself.
package internalcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/app"
)

// newProcessCommand returns a hidden command for one of the long-lived processes that wetdock starts itself.
func newProcessCommand(a *app.App, use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.Host == nil {
				return a.RequireHost(cmd.CommandPath(), a.Args)
			}
			return app.IgnoreInterrupt(cmd.Context(), run(cmd.Context(), args))
		},
	}
}

// NewAgent returns the agent command.
func NewAgent(a *app.App) *cobra.Command {
	dir, _ := home.Find(home.DefaultAgent)
	cmd := newProcessCommand(a, "agent", "Run a machine's agent", func(ctx context.Context, _ []string) error {
		return a.Host.Agent(ctx, dir, a.Stderr)
	})
	cmd.Flags().StringVar(&dir, "home", dir, "the agent's directory")
	return cmd
}

// NewInternal returns the internal command.
func NewInternal(a *app.App) *cobra.Command {
	pod := newProcessCommand(a, "pod COMPONENT [ARG...]",
		"Run one of an installation's pods", func(ctx context.Context, args []string) error {
			return a.Host.Component(ctx, args[0], args[1:])
		})
	pod.DisableFlagParsing = true
	cmd := app.Group("internal", "Processes that wetdock starts itself", pod,
		newProcessCommand(a, "frontdoor HOME", "Run a service's front door", func(ctx context.Context, args []string) error {
			return a.Host.FrontDoor(ctx, home.Home(args[0]))
		}),
		newProcessCommand(a, "router DIR", "Run a router's balancing", func(ctx context.Context, args []string) error {
			return a.Host.Router(ctx, args[0])
		}),
		newProcessCommand(a, "gateway CONFIG", "Run a control plane's gateway", func(ctx context.Context, args []string) error {
			return a.Host.Gateway(ctx, args[0])
		}),
		newProcessCommand(a, "stop-machines HOME",
			"Stop the local machines' pods while the host shuts down", func(ctx context.Context, args []string) error {
				return a.Host.StopMachines(ctx, home.Home(args[0]))
			}),
		newProcessCommand(a, "stop-pods DIR",
			"Stop a joined machine's pods while it shuts down", func(ctx context.Context, args []string) error {
				return a.Host.StopPods(ctx, args[0])
			}),
	)
	cmd.Hidden = true
	return cmd
}
