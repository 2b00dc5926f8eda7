package join

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/agent"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Agent runs a machine's agent until ctx ends, or until the service orders the machine to clean itself, which it then does.
func Agent(ctx context.Context, folder string, log io.Writer) error {
	// Left to itself, systemd kills the containers with no preStop hooks and no grace period.
	if dir := state.Dir(folder); systemd.Booted() && unitServes(dir) {
		hook := systemd.ShutdownHook{
			Unit: unitName, Command: []string{filepath.Join(dir.Bin(), agentapi.FileWetdock), "internal", "stop-pods", folder},
			ScopePrefix: "cri-containerd-", Timeout: sandbox.ShutdownTimeout,
		}
		if err := hook.Install(ctx); err != nil {
			fmt.Fprintln(log, "warning: pods will not end in good order when this machine shuts down:", err)
		}
	}
	if err := agent.Run(ctx, folder, log); !errors.Is(err, agent.ErrOrdered) {
		return err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil))) // The agent's own log is about to go.
	if err := wipe(ctx, state.Dir(folder)); err != nil {
		return fmt.Errorf("clean this machine: %w; the agent's next start goes on with it, as does wetdock node leave", err)
	}
	slog.Info(strings.TrimSpace("this machine is as it was before it joined. " + keptVolumes(state.Dir(folder))))
	return nil
}

// wipe is Leave from inside the agent. The agent's program and unit go last, since they resume it after a crash.
func wipe(ctx context.Context, dir state.Dir) error {
	lock, err := pidlock.Take(dir.Lock())
	if err != nil {
		return err
	}
	defer lock.Close()
	before, err := readFootprint(dir)
	if err != nil {
		return err
	}
	if err := dismantle(ctx, dir); err != nil {
		return err
	}
	// These take the time, and hold the users' data.
	if err := errors.Join(before.restore(), eraseOrdered(dir), disk.Erase(dir.Containerd())); err != nil {
		return err
	}
	if id, err := dir.ReadIdentity(); err == nil {
		confirm(ctx, id, time.Minute)
	}
	if unitServes(dir) {
		if err := systemd.Retire(context.WithoutCancel(ctx), unitName); err != nil {
			return err
		}
	}
	return erase(dir)
}

// confirm lets the service forget this machine. If it cannot be told in time, its record of the order expires.
func confirm(ctx context.Context, id state.Identity, patience time.Duration) {
	service := remote.AsMachine(func() state.Identity { return id })
	defer service.Close()
	for deadline := time.Now().Add(patience); ; time.Sleep(250 * time.Millisecond) {
		try, cancel := context.WithTimeout(ctx, 5*time.Second)
		err := service.Do(try, remote.Call{Route: agentapi.RouteWipeDone}, nil)
		cancel()
		if err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return
		}
	}
}
