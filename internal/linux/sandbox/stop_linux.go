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

// Stop asks the init to stop its programs, kills whatever is left after grace, and removes the cgroups. It keeps the
// logs and a Machine's root. For a Machine, a positive grace is raised to MachineGrace, so that its pods can stop.
func (s Sandbox) Stop(ctx context.Context, grace time.Duration) error {
	return s.ifPresent(ctx, func() error { return s.stop(ctx, grace) })
}

// Remove kills the sandbox and deletes its directory. Mounts in that directory are unmounted first, so their files are kept.
func (s Sandbox) Remove(ctx context.Context) error {
	return s.RemoveWith(ctx, func() error { return disk.Erase(s.Dir) })
}

// RemoveWith is Remove for a caller that keeps some of the files.
func (s Sandbox) RemoveWith(ctx context.Context, erase func() error) error {
	return s.ifPresent(ctx, func() error {
		st, _ := s.loadState() // stop reports a state file that cannot be read.
		steps, named := stepsOf[st.Spec.Kind]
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
	st, err := s.loadState()
	if err != nil {
		return err
	}
	exited := func() bool { return !st.Init.alive() }
	if grace > 0 {
		if st.Spec.Kind == Machine {
			grace = max(grace, MachineGrace)
		}
		// The request is repeated, since an init that is still setting itself up misses the signal.
		if await(ctx, grace, func() bool { return exited() || st.requestStop() != nil }) != nil && ctx.Err() != nil {
			return ctx.Err()
		}
	}
	// The init is not yet in the cgroup if its starter crashed.
	if err := errors.Join(st.Init.signal(syscall.SIGKILL), st.Cgroup.Destroy(ctx)); err != nil {
		return err
	}
	if err := await(ctx, initTimeout, exited); err != nil {
		return fmt.Errorf("process %d, the init of %s, has not ended: %w", st.Init.PID, st.Spec.Name, err)
	}
	if err := errors.Join(removeFile(s.Dir, statusFile), removeFile(s.Dir, programsFile)); err != nil {
		return err
	}
	return removeFile(s.Dir, stateFile)
}
