package single

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/systemd"
)

// UnitName is the systemd unit of the service in the default home.
const UnitName = "wetdock.service"

// installShutdownHook has systemd run StopMachinesAtShutdown before it stops the sandboxes. Otherwise systemd signals
// every process in a machine at once, containerd among them, and the pods die with the machine's init.
func (s *single) installShutdownHook(ctx context.Context) {
	if s.home != home.DefaultService || !systemd.Booted() || !systemd.Installed(UnitName) {
		return
	}
	hook := systemd.ShutdownHook{
		Unit: UnitName, Command: []string{s.artifacts.SelfPath(), "internal", "stop-machines", string(s.home)},
		ScopePrefix: sandbox.Prefix(s.ID), Timeout: sandbox.ShutdownTimeout,
	}
	if err := hook.Install(ctx); err != nil {
		slog.Warn("pods will get no grace period when the host shuts down", "error", err)
	}
}

// StopMachinesAtShutdown stops the local machines gracefully if the host is shutting down. It needs no running service.
func StopMachinesAtShutdown(ctx context.Context, h home.Home) error {
	if !systemd.ShuttingDown(ctx) {
		return nil
	}
	var stopping errgroup.Group
	for _, id := range home.IDsIn(h.Machines()) {
		box := sandbox.Sandbox{Dir: filepath.Join(h.Machines(), id)}
		stopping.Go(func() error {
			// Stop would wait for systemd to stop the machine's scope, while systemd waits for this process.
			err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, sandbox.MachineGrace, true, func(context.Context) (bool, error) {
				running, err := box.RequestStop()
				return !running, err
			})
			if err != nil {
				return fmt.Errorf("stop the machine %s: %w", id, err)
			}
			return nil
		})
	}
	return stopping.Wait()
}
