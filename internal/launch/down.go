package launch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/cgroup"
	"github.com/wetdock/wetdock/internal/disk"
	"github.com/wetdock/wetdock/internal/edge"
	"github.com/wetdock/wetdock/internal/gc"
	"github.com/wetdock/wetdock/internal/home"
	"github.com/wetdock/wetdock/internal/hostcheck"
	"github.com/wetdock/wetdock/internal/pidlock"
	"github.com/wetdock/wetdock/internal/router"
	"github.com/wetdock/wetdock/internal/sandbox"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/systemd"
)

// Down stops everything and puts the host back, from the records on disk alone. With purge it deletes the data too.
func Down(ctx context.Context, h home.Home, purge, system bool, progress func(string)) error {
	if os.Geteuid() != 0 {
		return ErrNeedRoot
	}
	return down(ctx, h, purge, system, true, progress)
}

func down(ctx context.Context, h home.Home, purge, system, removeFolder bool, progress func(string)) error {
	record, err := service.ReadRecord(h)
	if err != nil {
		return err
	}
	if system {
		if err := stopUnit(ctx, purge); err != nil {
			return err
		}
	}
	if record.ID == "" {
		progress("There is no service in " + string(h) + ".")
		return nil
	}
	stop := func(box sandbox.Sandbox) error {
		if purge {
			return box.Remove(ctx)
		}
		return box.Stop(ctx, 20*time.Second)
	}
	for _, step := range []struct {
		what string
		run  func() error
	}{
		{"Stopping the service", func() error { return pidlock.Stop(ctx, h.Lock(), stopGrace) }},
		{"Stopping the local machines", func() error { return each(h.Machines(), stop) }},
		{"Stopping the control planes", func() error { return errors.Join(each(h.Planes(), stop), stop(sandbox.Sandbox{Dir: h.FrontDoor()})) }},
		{"Removing the routers and the host's rules", func() error {
			if err := errors.Join(router.UnlinkAll(record.ID), each(h.Routers(), stop), endStrays(ctx, record.ID)); err != nil {
				return err
			}
			return errors.Join(edge.New(h.Host()).Remove(ctx), hostcheck.Restore(h.Host()))
		}},
	} {
		progress(step.what)
		if err := step.run(); err != nil {
			return err
		}
	}
	if !purge {
		return os.RemoveAll(h.PID()) // A service that was killed leaves it.
	}
	progress("Deleting the data")
	if system {
		unlinkCommand(h)
	}
	for _, entry := range append(gc.HalfWritten(h), h.Entries()...) {
		if err := disk.Erase(entry); err != nil {
			return err
		}
	}
	if removeFolder {
		os.Remove(string(h)) // It stays if it holds anything else.
	}
	return nil
}

// endStrays ends the sandboxes whose folders someone has deleted.
func endStrays(ctx context.Context, serviceID string) error {
	groups, _ := cgroup.Find(sandbox.Prefix(serviceID)) // Where no cgroups are to be seen, nothing was started.
	var err error
	for _, g := range groups {
		err = errors.Join(err, g.Destroy(ctx))
	}
	return err
}

// stopUnit also keeps it from starting at boot: down means down until up.
func stopUnit(ctx context.Context, purge bool) error {
	if !systemd.Installed(unitName) {
		return nil
	}
	if purge {
		return systemd.Uninstall(ctx, unitName)
	}
	return errors.Join(systemd.Disable(ctx, unitName), systemd.Stop(ctx, unitName))
}

// each acts on all sandboxes in a folder at once.
func each(dir string, act func(sandbox.Sandbox) error) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var g errgroup.Group
	for _, entry := range entries {
		if entry.IsDir() {
			g.Go(func() error { return act(sandbox.Sandbox{Dir: filepath.Join(dir, entry.Name())}) })
		}
	}
	return errors.Join(err, g.Wait())
}
