// Package internalcmd implements the hidden commands wetdock agent and wetdock internal, which wetdock starts itself.
package internalcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/app"
)

// process is a hidden command for one of the long-lived processes that wetdock starts itself.
func process(a *app.App, use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.Host == nil {
				return a.NeedHost(cmd.CommandPath(), a.Args)
			}
			return app.UntilStopped(cmd.Context(), run(cmd.Context(), args))
		},
	}
}

// NewAgent returns the agent command.
func NewAgent(a *app.App) *cobra.Command {
	dir, _ := home.Find(home.DefaultAgent)
	cmd := process(a, "agent", "Run a machine's agent", func(ctx context.Context, _ []string) error {
		return a.Host.Agent(ctx, dir, a.Stderr)
	})
	cmd.Flags().StringVar(&dir, "home", dir, "the agent's folder")
	return cmd
}

// NewInternal returns the internal command.
func NewInternal(a *app.App) *cobra.Command {
	pod := process(a, "pod COMPONENT [ARG...]", "Run one of an installation's pods", func(ctx context.Context, args []string) error {
		return a.Host.Component(ctx, args[0], args[1:])
	})
	pod.DisableFlagParsing = true
	cmd := app.Group("internal", "Processes that wetdock starts itself", pod,
		process(a, "frontdoor HOME", "Run a service's front door", func(ctx context.Context, args []string) error {
			return a.Host.FrontDoor(ctx, home.Home(args[0]))
		}),
		process(a, "router DIR", "Run a router's balancing", func(ctx context.Context, args []string) error {
			return a.Host.Router(ctx, args[0])
		}),
		process(a, "gateway CONFIG", "Run a control plane's gateway", func(ctx context.Context, args []string) error {
			return a.Host.Gateway(ctx, args[0])
		}),
		process(a, "stop-machines HOME", "End the local machines' pods while the host shuts down", func(ctx context.Context, args []string) error {
			return a.Host.StopMachines(ctx, home.Home(args[0]))
		}),
		process(a, "stop-pods DIR", "End a joined machine's pods while it shuts down", func(ctx context.Context, args []string) error {
			return a.Host.StopPods(ctx, args[0])
		}),
	)
	cmd.Hidden = true
	return cmd
}
