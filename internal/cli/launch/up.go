// Package launch starts a service in the background, and stops all that it runs.
package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/service/single"
)

// stopGrace is how long a service gets to shut down gracefully.
const stopGrace = 15 * time.Second

// ErrNeedRoot is returned if the caller is not root.
var ErrNeedRoot = errors.New("this needs root, to create namespaces and firewall rules; run it with sudo")

// Plan describes a service to start, and the cluster that it is started for.
type Plan struct {
	settings.Options
	// System installs wetdock on the host, with a unit where there is systemd.
	System   bool
	Version  string
	Nodes    int
	Progress func(string)
}

// Up returns once this wetdock binary serves the home with the plan's flags. If it already did, nothing changes.
// A failed first start leaves nothing behind.
func Up(ctx context.Context, p Plan) (started bool, err error) {
	if os.Geteuid() != 0 {
		return false, ErrNeedRoot
	}
	if err := preflight.PrepareProcess(); err != nil {
		return false, err
	}
	_, missing := os.Stat(string(p.Home))
	if missing != nil {
		// The checks run before the directory is created.
		// If a concurrent up has created it meanwhile, that up may have caused the error.
		_, _, err := single.Prepare(ctx, p.Options, p.wanted())
		if _, stillMissing := os.Stat(string(p.Home)); err != nil && stillMissing != nil {
			return false, err
		}
	}
	unlock, err := awaitHomeLock(ctx, p.Home, p.Progress)
	if err != nil {
		return false, err
	}
	defer unlock()
	if err := finishDown(ctx, p.Home, p.Progress); err != nil {
		return false, err
	}
	old, err := settings.Read(p.Home)
	if err != nil {
		return false, err
	}
	state, warnings, err := single.Prepare(ctx, p.Options, p.wanted())
	for _, warning := range warnings {
		p.Progress("warning: " + warning)
	}
	if err != nil {
		return false, err
	}
	if old.ID == "" {
		defer func() {
			if err != nil && ctx.Err() == nil {
				err = errors.Join(err, down(ctx, p.Home, true, p.System, missing != nil, func(string) {}))
			}
		}()
		if err := state.Save(p.Home); err != nil {
			return false, err
		}
	}
	self, err := p.stage(ctx, state, old.ID == "")
	if err != nil {
		return false, err
	}
	started, err = p.needsStart(self, old != state)
	if err != nil {
		return false, err
	}
	exited := func() error {
		if _, running, err := pidlock.Holder(p.Home.Lock()); err != nil || running {
			return err
		}
		return fmt.Errorf("the service has just stopped (see %s); run this again to start it", lifecycle.LogFile(p.Home))
	}
	if started {
		exited, err = p.restart(ctx, state, self)
		if err != nil {
			return false, err
		}
	}
	return started, awaitReady(ctx, p.Home, state, exited)
}

func (p Plan) wanted() single.Wanted { return single.Wanted{Version: p.Version, Nodes: p.Nodes} }

// stage copies wetdock and its binaries into the home now, while the source checkout is available and the user sees the progress.
func (p Plan) stage(ctx context.Context, state settings.Settings, first bool) (self string, err error) {
	s, err := artifacts.Open(p.Home, state.Cache())
	if err != nil {
		return "", err
	}
	defer s.Close()
	if _, err := s.Plane(ctx, state.Version, p.Progress); err != nil {
		return "", err
	}
	if _, err := s.Late(ctx, runtime.GOARCH, p.Progress); errors.Is(err, binaries.ErrNotBuilt) {
		p.Progress(err.Error())
	} else if err != nil {
		return "", err
	}
	if first && p.Nodes > 0 {
		version, _, err := s.Resolve(ctx, p.Version, p.Progress)
		if err != nil {
			return "", err
		}
		if _, err := s.Node(ctx, version, runtime.GOARCH, p.Progress); err != nil {
			return "", err
		}
	}
	return s.SelfPath(), nil
}

// needsStart reports whether the service must be started or restarted. It never restarts a service that runs in the foreground.
func (p Plan) needsStart(self string, flagsChanged bool) (bool, error) {
	pid, running, err := pidlock.Holder(p.Home.Lock())
	if err != nil || !running {
		return true, err
	}
	command := commandOf(pid)
	if slices.Contains(command, backgroundFlag) {
		return flagsChanged || command[0] != self, nil
	}
	if flagsChanged {
		return false, fmt.Errorf("wetdock serve runs in the foreground, as process %d, with other flags; restart it with these, or leave them out", pid)
	}
	return false, nil
}

// restart starts the service anew. It returns a function that reports why the new process has exited, or nil while it runs.
func (p Plan) restart(ctx context.Context, state settings.Settings, self string) (exited func() error, err error) {
	withUnit := p.System && systemd.Booted()
	if withUnit {
		if err := systemd.Stop(ctx, single.UnitName); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(pidlock.Stop(ctx, p.Home.Lock(), stopGrace), state.Save(p.Home)); err != nil {
		return nil, err
	}
	if p.System {
		if linked, err := linkCommand(ctx, p.Home, self); err != nil {
			p.Progress("warning: " + err.Error())
		} else if linked != "" {
			p.Progress("Installed " + linked + ".")
		}
	}
	if !withUnit {
		if p.System {
			p.Progress("This host has no systemd, so after a reboot run wetdock up again.")
		}
		return startDetached(p.Home, self)
	}
	exited, err = startUnit(ctx, p.Home, self)
	if err == nil {
		p.Progress(fmt.Sprintf("Installed wetdock in %s and enabled %s: the clusters return after a reboot. To undo that: sudo wetdock down --purge",
			p.Home, single.UnitName))
	}
	return exited, err
}
