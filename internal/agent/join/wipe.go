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
	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Agent runs a machine's agent until ctx is done. If the service asks the machine to clean itself up, Agent does that and returns.
func Agent(ctx context.Context, agentHome string, log io.Writer) error {
	// Left to itself, systemd kills the containers with no preStop hooks and no grace period.
	if dir := state.Dir(agentHome); systemd.Booted() && unitBelongsTo(dir) {
		hook := systemd.ShutdownHook{
			Unit: unitName, Command: []string{filepath.Join(dir.Bin(), agentapi.FileWetdock), "internal", "stop-pods", agentHome},
			ScopePrefix: "cri-containerd-", Timeout: sandbox.ShutdownTimeout,
		}
		if err := hook.Install(ctx); err != nil {
			fmt.Fprintln(log, "warning: pods will not stop gracefully when this machine shuts down:", err)
		}
	}
	if err := agent.Run(ctx, agentHome, log); !errors.Is(err, agent.ErrCleanupRequested) {
		return err
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(log, nil))) // The agent's log file is about to be deleted.
	if err := wipe(ctx, state.Dir(agentHome)); err != nil {
		return fmt.Errorf("clean this machine: %w; the agent's next start goes on with it, as does wetdock node leave", err)
	}
	slog.Info(strings.TrimSpace("this machine is as it was before it joined. " + keptVolumesMessage(state.Dir(agentHome))))
	return nil
}

// wipe is Leave from inside the agent. The agent's binary and unit are removed last, since they resume the wipe after a crash.
func wipe(ctx context.Context, dir state.Dir) error {
	lock, err := pidlock.Acquire(dir.Lock())
	if err != nil {
		return err
	}
	defer lock.Close()
	before, err := readFootprint(dir)
	if err != nil {
		return err
	}
	if err := tearDownNode(ctx, dir); err != nil {
		return err
	}
	// These steps take the longest, and erase the users' data.
	if err := errors.Join(before.restore(), eraseRequestedVolumes(dir), disk.Erase(dir.Containerd())); err != nil {
		return err
	}
	if id, err := dir.ReadIdentity(); err == nil {
		confirmWipe(ctx, id, time.Minute)
	}
	if unitBelongsTo(dir) {
		if err := systemd.UninstallSelf(context.WithoutCancel(ctx), unitName); err != nil {
			return err
		}
	}
	return erase(dir)
}

// confirmWipe lets the service forget this machine. If the service cannot be reached in time, its cleanup request expires.
func confirmWipe(ctx context.Context, id state.Identity, timeout time.Duration) {
	service := remote.AsMachine(func() state.Identity { return id })
	defer service.Close()
	_ = poll.Until(ctx, 250*time.Millisecond, timeout, func() error { // The machine is clean, whether or not the service learns of it.
		ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
		defer cancel()
		return service.Do(ctx, remote.Call{Route: agentapi.RouteWipeDone}, nil)
	})
}
