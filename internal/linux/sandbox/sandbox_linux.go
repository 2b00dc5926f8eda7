package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

const (
	// initTimeout bounds each wait for an init. Such a wait takes milliseconds unless the host is overloaded.
	initTimeout = 2 * time.Minute
	// restartGrace is the time that programs get to stop when a change restarts their sandbox.
	restartGrace = 30 * time.Second
)

// Sandbox is the directory that holds a sandbox's state file, logs and files. Its methods are safe for concurrent use,
// also by several processes, and may be repeated after a crash.
type Sandbox struct{ Dir string }

// LogDir holds the programs' logs, for supervise.Tail.
func (s Sandbox) LogDir() string { return filepath.Join(s.Dir, logsDir) }

// Root is a Machine's private root as the host sees it. The machine can plant links there: use an os.Root.
func (s Sandbox) Root() string { return filepath.Join(s.Dir, rootDir) }

// Ensure adopts or starts the sandbox and makes it match spec. It does not wait for the programs.
// It writes nothing when nothing has changed.
func (s Sandbox) Ensure(ctx context.Context, spec Spec) (State, error) {
	if err := s.ensure(ctx, spec); err != nil {
		return State{}, fmt.Errorf("sandbox %s: %w", spec.Name, err)
	}
	return s.State()
}

func (s Sandbox) ensure(ctx context.Context, spec Spec) error {
	if err := spec.validate(); err != nil {
		return err
	}
	lock, err := s.createAndLock(ctx)
	if err != nil {
		return err
	}
	defer lock.release()
	st, status, err := s.inspect()
	if err != nil {
		return err
	}
	if status != nil && st.Spec.equal(staticSpecOf(spec)) {
		return errors.Join(s.applyPrograms(ctx, st, status, spec.Programs), s.applyLimits(ctx, st, spec.Limits))
	}
	// Run every check that can fail before stopping a running sandbox.
	group, err := spec.plan()
	if err != nil {
		return err
	}
	if err := s.stop(ctx, restartGrace); err != nil {
		return err
	}
	if err := s.start(ctx, spec, group); err != nil {
		return errors.Join(err, s.stop(context.WithoutCancel(ctx), 0))
	}
	return nil
}

// CanStart returns an error if Ensure would refuse to start a sandbox with this spec. It changes nothing.
func (spec Spec) CanStart() error {
	if err := spec.validate(); err != nil {
		return err
	}
	_, err := spec.plan()
	return err
}

func (spec Spec) plan() (cgroup.Group, error) {
	for _, m := range spec.Mounts {
		if _, err := os.Stat(m.Source); err != nil {
			return cgroup.Group{}, fmt.Errorf("the source of the mount on %s: %w", m.Target, err)
		}
	}
	return cgroup.Plan(spec.Name)
}

// State returns the sandbox's current state. A sandbox that was never started is simply not running.
func (s Sandbox) State() (State, error) {
	st, status, err := s.inspect()
	if status == nil {
		return State{}, err
	}
	return State{Running: true, PID: st.Init.PID, Programs: status.Programs}, nil
}

// Programs returns the programs that the sandbox was last asked to run.
func (s Sandbox) Programs() ([]supervise.Program, error) {
	var desired desiredPrograms
	_, err := load(s.Dir, programsFile, &desired)
	return desired.Programs, err
}

// inspect returns a status only if the init is alive and has finished its set-up.
func (s Sandbox) inspect() (sandboxState, *initStatus, error) {
	st, err := s.loadState()
	if err != nil || !st.Init.alive() {
		return st, nil, err
	}
	var status initStatus
	if ok, err := load(s.Dir, statusFile, &status); !ok {
		return st, nil, err
	}
	return st, &status, nil
}

// loadState returns an empty state unless there is a state file from this boot.
func (s Sandbox) loadState() (sandboxState, error) {
	boot, err := bootID()
	if err != nil {
		return sandboxState{}, err
	}
	var st sandboxState
	if ok, err := load(s.Dir, stateFile, &st); !ok || st.Boot != boot {
		return sandboxState{}, err
	}
	return st, nil
}

func newDesiredPrograms(programs []supervise.Program) desiredPrograms {
	data, _ := json.Marshal(programs) // Marshalling plain data cannot fail.
	return desiredPrograms{format, fmt.Sprintf("%x", sha256.Sum256(data)), programs}
}

// applyPrograms returns once the init's status refers to these programs.
func (s Sandbox) applyPrograms(ctx context.Context, st sandboxState, status *initStatus, programs []supervise.Program) error {
	want := newDesiredPrograms(programs)
	if err := save(s.Dir, programsFile, want); err != nil || status.Revision == want.Revision {
		return err
	}
	if err := st.Init.signal(syscall.SIGHUP); err != nil {
		return err
	}
	err := await(ctx, initTimeout, func() bool {
		_, now, _ := s.inspect()
		return now == nil || now.Revision == want.Revision
	})
	if err != nil {
		return fmt.Errorf("the init, process %d, has not applied its new programs: %w", st.Init.PID, err)
	}
	return nil
}

func (s Sandbox) applyLimits(ctx context.Context, st sandboxState, limits cgroup.Limits) error {
	if st.Limits != nil && *st.Limits == limits {
		return nil
	}
	st.Limits = nil
	if err := save(s.Dir, stateFile, st); err != nil {
		return err
	}
	if err := st.Cgroup.SetLimits(ctx, limits); err != nil {
		return err
	}
	st.Limits = &limits
	return save(s.Dir, stateFile, st)
}
