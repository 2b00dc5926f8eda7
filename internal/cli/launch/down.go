package launch

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/router"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/service/hosted"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/service/single"
	"github.com/wetdock/wetdock/internal/service/single/frontdoor"
)

// Down stops everything and restores the host, using only the state files on disk. With purge it deletes the data too.
func Down(ctx context.Context, h home.Home, purge, system bool, progress func(string)) error {
	if os.Geteuid() != 0 {
		return ErrNeedRoot
	}
	if _, err := os.Stat(string(h)); err == nil {
		unlock, err := awaitHomeLock(ctx, h, progress)
		if err != nil {
			return err
		}
		defer unlock()
	}
	return down(ctx, h, purge, system, true, progress)
}

// stoppingMarker returns the path of a file that exists while a down is running, and that remains if the down is interrupted.
func stoppingMarker(h home.Home) string { return filepath.Join(string(h), "stopping") }

// finishDown completes a down that was interrupted. Processes that the down has signalled may still appear to run, and a
// service that adopted them would report them Ready just before they exit.
func finishDown(ctx context.Context, h home.Home, progress func(string)) error {
	if !downWasInterrupted(h) {
		return nil
	}
	progress("Finishing the wetdock down that was interrupted")
	return down(ctx, h, false, false, false, progress)
}

func downWasInterrupted(h home.Home) bool {
	_, err := os.Stat(stoppingMarker(h))
	return err == nil
}

// Serve runs the service in the foreground, after finishing a down that was interrupted.
func Serve(ctx context.Context, o settings.Options, log io.Writer) error {
	// If an up has started this process, that up holds the home's lock and has already removed the marker.
	if downWasInterrupted(o.Home) {
		progress := func(line string) { slog.Info(line) }
		unlock, err := awaitHomeLock(ctx, o.Home, progress)
		if err != nil {
			return err
		}
		err = finishDown(ctx, o.Home, progress)
		unlock()
		if err != nil {
			return err
		}
	}
	if o.Hosted.Enabled() {
		return lifecycle.RestartIfAsked(hosted.Serve(ctx, o, log, nil))
	}
	return lifecycle.RestartIfAsked(single.Serve(ctx, o, log))
}

func down(ctx context.Context, h home.Home, purge, system, removeDir bool, progress func(string)) error {
	state, err := settings.Read(h)
	if err != nil {
		return err
	}
	if state.ID != "" {
		_ = os.WriteFile(stoppingMarker(h), nil, 0o644) // A full disk must not prevent stopping.
		defer func() {
			if ctx.Err() == nil {
				os.Remove(stoppingMarker(h))
			}
		}()
	}
	if system {
		if err := stopUnit(ctx, purge); err != nil {
			return err
		}
	}
	if state.ID == "" {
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
		{"Stopping the service", func() error {
			if err := pidlock.Stop(ctx, h.Lock(), stopGrace); err != nil {
				return err
			}
			// If the management API does not answer, it cannot show a stale Ready, and it cannot be backed up.
			if answers := frontdoor.MarkDown(ctx, h) == nil; answers && !purge {
				backUpPendingChange(ctx, h, state, progress)
			}
			return nil
		}},
		{"Stopping the local machines", func() error { return forEachSandbox(h.Machines(), stop) }},
		{"Stopping the control planes", func() error {
			return errors.Join(forEachSandbox(h.Planes(), stop), stop(sandbox.Sandbox{Dir: h.FrontDoor()}))
		}},
		{"Removing the routers and the host's rules", func() error {
			if err := errors.Join(router.UnlinkAll(state.ID), forEachSandbox(h.Routers(), stop),
				killOrphanedSandboxes(ctx, state.ID)); err != nil {
				return err
			}
			return errors.Join(edge.New(h.Host()).Remove(ctx), preflight.RestoreLimits(h.Host()))
		}},
	} {
		progress(step.what)
		if err := step.run(); err != nil {
			return err
		}
	}
	if !purge {
		return os.RemoveAll(h.PID()) // A service that was killed leaves its PID file behind.
	}
	progress("Deleting the data")
	if system {
		unlinkCommand(h)
	}
	for _, entry := range slices.Concat(gc.TempFiles(h), h.Entries(), []string{stoppingMarker(h)}) {
		if err := disk.Erase(entry); err != nil {
			return err
		}
	}
	if removeDir {
		os.Remove(string(h)) // The directory stays if it is not empty.
	}
	return nil
}

// backUpPendingChange only prints a failure, because a failed backup must not prevent stopping.
func backUpPendingChange(ctx context.Context, h home.Home, state settings.Settings, progress func(string)) {
	err := single.BackUpPendingChange(ctx, h, state, func() { progress("Backing up the latest changes of the management data") })
	if err != nil && ctx.Err() == nil {
		progress("The latest changes of the management data may be in no backup until the next wetdock up: " + err.Error())
	}
}

// killOrphanedSandboxes kills the sandboxes whose directories someone has deleted.
func killOrphanedSandboxes(ctx context.Context, serviceID string) error {
	groups, _ := cgroup.Find(sandbox.Prefix(serviceID)) // If no cgroups are visible, nothing was started.
	var err error
	for _, g := range groups {
		err = errors.Join(err, g.Destroy(ctx))
	}
	return err
}

// stopUnit stops the unit and disables it, so that the service stays down after a reboot until the next up.
func stopUnit(ctx context.Context, purge bool) error {
	if !systemd.Installed(single.UnitName) {
		return nil
	}
	if purge {
		return systemd.Uninstall(ctx, single.UnitName)
	}
	return errors.Join(systemd.Disable(ctx, single.UnitName), systemd.Stop(ctx, single.UnitName))
}

// forEachSandbox calls act concurrently for all sandboxes in a directory.
func forEachSandbox(dir string, act func(sandbox.Sandbox) error) error {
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
