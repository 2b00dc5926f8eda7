package service

import (
	"context"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/home"
	"github.com/wetdock/wetdock/internal/sandbox"
	"github.com/wetdock/wetdock/internal/systemd"
	"github.com/wetdock/wetdock/internal/volumes/ondisk"
)

// UnitName is that of the service in the default home.
const UnitName = "wetdock.service"

// orderShutdown has systemd stop the service before its sandboxes. Left to itself, it signals every process in a
// machine at once, containerd among them, and the pods die with the machine's init.
func (s *single) orderShutdown(ctx context.Context) {
	if s.home != home.DefaultService || !systemd.Booted() || !systemd.Installed(UnitName) {
		return
	}
	if err := systemd.StopFirst(ctx, UnitName, sandbox.Prefix(s.ID), sandbox.MachineGrace+30*time.Second); err != nil {
		slog.Warn("pods will get no grace period when the host shuts down", "error", err)
	}
}

// stopWithHost ends the local machines gracefully if the service has stopped because the host does.
func (s *single) stopWithHost(ctx context.Context) {
	if !systemd.ShuttingDown(ctx) {
		return
	}
	slog.Info("the host shuts down; stopping the local machines")
	var stopping sync.WaitGroup
	for _, id := range ondisk.Machines(s.home.Machines()).IDs() {
		stopping.Go(func() {
			if err := (sandbox.Sandbox{Dir: filepath.Join(s.home.Machines(), id)}).Stop(ctx, sandbox.MachineGrace); err != nil {
				slog.Warn("cannot stop a machine", "id", id, "error", err)
			}
		})
	}
	stopping.Wait()
}
