package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/wetdock/wetdock/internal/linux/disk"
)

// Stop asks the init to stop its programs, kills whatever is left after grace, and removes the cgroups.
// It keeps the logs and a Machine's root. A Machine that gets any grace gets MachineGrace, for its pods.
func (s Sandbox) Stop(ctx context.Context, grace time.Duration) error {
	return s.ifPresent(ctx, func() error { return s.stop(ctx, grace) })
}

// Remove kills the sandbox and deletes its folder. What is mounted in there is unmounted, and keeps its files.
func (s Sandbox) Remove(ctx context.Context) error {
	return s.RemoveWith(ctx, func() error { return disk.Erase(s.Dir) })
}

// RemoveWith is Remove for a caller that keeps some of the files.
func (s Sandbox) RemoveWith(ctx context.Context, erase func() error) error {
	return s.ifPresent(ctx, func() error {
		rec, _ := s.record() // stop fails on one that cannot be read.
		steps, named := stepsOf[rec.Shape.Kind]
		if err := steps.kill.RunIf(named, func() error { return s.stop(ctx, 0) }); err != nil {
			return err
		}
		return steps.erase.RunIf(named, erase)
	})
}

func (s Sandbox) ifPresent(ctx context.Context, f func() error) error {
	lock, err := s.lock(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer lock.release()
	return f()
}

func (s Sandbox) stop(ctx context.Context, grace time.Duration) error {
	rec, err := s.record()
	if err != nil {
		return err
	}
	gone := func() bool { return !rec.Init.alive() }
	if grace > 0 {
		if rec.Shape.Kind == Machine {
			grace = max(grace, MachineGrace)
		}
		// It is asked again and again, since an init that is still setting itself up does not hear the signal.
		if await(ctx, grace, func() bool { return gone() || rec.askToStop() != nil }) != nil && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	// The init is not yet in the cgroup if its starter crashed.
	if err := errors.Join(rec.Init.signal(syscall.SIGKILL), rec.Cgroup.Destroy(ctx)); err != nil {
		return err
	}
	if err := await(ctx, patience, gone); err != nil {
		return fmt.Errorf("process %d, the init of %s, has not ended: %w", rec.Init.PID, rec.Shape.Name, err)
	}
	if err := errors.Join(discard(s.Dir, statusFile), discard(s.Dir, programsFile)); err != nil {
		return err
	}
	return discard(s.Dir, recordFile)
}
