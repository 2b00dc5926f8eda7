package system

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/wetdock/wetdock/internal/agent"
	"github.com/wetdock/wetdock/internal/agent/join"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/cli/launch"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/service/hosted"
	"github.com/wetdock/wetdock/internal/service/rebuild"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/service/single"
	"github.com/wetdock/wetdock/internal/service/single/frontdoor"
)

// New returns this host.
func New() host.Host { return linux{} }

// SandboxInit runs a sandbox's init, if that is what args ask for, and returns its exit code.
func SandboxInit(args []string) (code int, ran bool) {
	if len(args) < 2 || args[0] != "internal" || args[1] != "sandbox" {
		return 0, false
	}
	if err := sandbox.Main(args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "wetdock:", err)
		return 1, true
	}
	return 0, true
}

type linux struct{}

func serviceOptions(o host.ServeOptions) settings.Options {
	return settings.Options(o)
}

func (linux) Serve(ctx context.Context, o host.ServeOptions, log io.Writer) error {
	return launch.Serve(ctx, serviceOptions(o), log)
}

func (linux) Up(ctx context.Context, o host.UpOptions) (started bool, err error) {
	return launch.Up(ctx, launch.Plan{
		Options: serviceOptions(o.ServeOptions), System: o.System, Version: o.Version, Nodes: o.Nodes, Progress: o.Progress,
	})
}

func (linux) Down(ctx context.Context, h home.Home, purge, system bool, progress func(string)) error {
	return launch.Down(ctx, h, purge, system, progress)
}

func (linux) Move(ctx context.Context, o host.MoveOptions) error {
	return hosted.Move(ctx, o.Kubeconfig, rebuild.Origin{Store: o.Store, Keys: o.Keys, Name: o.From}, o.Confirm, o.Progress)
}

func (linux) Rebuild(ctx context.Context, o host.RebuildOptions) error {
	from := rebuild.Origin{Store: o.Store, Keys: o.Keys, Name: o.From, KeysInHome: o.KeysInHome, RollBack: o.RollBack}
	return launch.Rebuild(ctx, serviceOptions(o.ServeOptions), from, o.Progress)
}

func (linux) Join(ctx context.Context, o host.JoinOptions) error {
	return join.Join(ctx, join.Options{
		Dir: o.Dir, Token: o.Token, Name: o.Name, Foreground: o.Foreground, System: o.System, Progress: o.Progress, Log: o.Log,
	})
}

func (linux) Leave(ctx context.Context, dir string, force bool, progress func(string)) error {
	return join.Leave(ctx, dir, force, progress)
}

func (linux) Agent(ctx context.Context, dir string, log io.Writer) error {
	return join.Agent(ctx, dir, log)
}

func (linux) StopMachines(ctx context.Context, h home.Home) error {
	return single.StopMachinesAtShutdown(ctx, h)
}

func (linux) StopPods(ctx context.Context, dir string) error {
	return agent.StopPodsAtShutdown(ctx, state.Dir(dir))
}

func (linux) FrontDoor(ctx context.Context, h home.Home) error { return frontdoor.Run(ctx, h) }

func (linux) Gateway(ctx context.Context, config string) error { return gateway.Run(ctx, config) }

func (linux) Router(ctx context.Context, dir string) error {
	return dataplane.Run(ctx, dataplane.Dir(dir))
}
