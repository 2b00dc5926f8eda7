package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/base/home"
)

// untilStopped is for a command whose normal end is a signal.
func untilStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		return nil
	}
	return err
}

// process is a hidden command for one of the long-lived processes that wetdock starts itself.
func (a *App) process(use, short string, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.Host == nil {
				return a.needHost(cmd.CommandPath(), a.args)
			}
			return untilStopped(cmd.Context(), run(cmd.Context(), args))
		},
	}
}

func (a *App) agentCommand() *cobra.Command {
	dir, _ := home.Find(home.DefaultAgent)
	cmd := a.process("agent", "Run a machine's agent", func(ctx context.Context, _ []string) error {
		return a.Host.Agent(ctx, dir, a.Stderr)
	})
	cmd.Flags().StringVar(&dir, "home", dir, "the agent's folder")
	return cmd
}

func (a *App) internalCommand() *cobra.Command {
	pod := a.process("pod COMPONENT [ARG...]", "Run one of an installation's pods", func(ctx context.Context, args []string) error {
		return a.Host.Component(ctx, args[0], args[1:])
	})
	pod.DisableFlagParsing = true
	cmd := group("internal", "Processes that wetdock starts itself", pod,
		a.process("frontdoor HOME", "Run a service's front door", func(ctx context.Context, args []string) error {
			return a.Host.FrontDoor(ctx, home.Home(args[0]))
		}),
		a.process("router DIR", "Run a router's balancing", func(ctx context.Context, args []string) error {
			return a.Host.Router(ctx, args[0])
		}),
		a.process("gateway CONFIG", "Run a control plane's gateway", func(ctx context.Context, args []string) error {
			return a.Host.Gateway(ctx, args[0])
		}),
		a.process("stop-machines HOME", "End the local machines' pods while the host shuts down", func(ctx context.Context, args []string) error {
			return a.Host.StopMachines(ctx, home.Home(args[0]))
		}),
		a.process("stop-pods DIR", "End a joined machine's pods while it shuts down", func(ctx context.Context, args []string) error {
			return a.Host.StopPods(ctx, args[0])
		}),
	)
	cmd.Hidden = true
	return cmd
}
