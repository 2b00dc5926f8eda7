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
	// patience bounds each wait for an init. It takes milliseconds unless the host is overloaded.
	patience = 2 * time.Minute
	// restartGrace is the time that programs get to stop when a change restarts their sandbox.
	restartGrace = 30 * time.Second
)

// Sandbox is the folder that holds a sandbox's record, logs and files.
// Its methods are safe for concurrent use, also by several processes, and may be repeated after a crash.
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
	lock, err := s.lockOrMake(ctx)
	if err != nil {
		return err
	}
	defer lock.release()
	rec, rep, err := s.inspect()
	if err != nil {
		return err
	}
	if rep != nil && rec.Shape.equal(shapeOf(spec)) {
		return errors.Join(s.applyPrograms(ctx, rec, rep, spec.Programs), s.applyLimits(ctx, rec, spec.Limits))
	}
	// What can be refused is refused before a running sandbox is given up.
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

// CanStart tells why Ensure would refuse to start a sandbox with this spec, and changes nothing.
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

// State reports on the sandbox. One that was never started is simply not running.
func (s Sandbox) State() (State, error) {
	rec, rep, err := s.inspect()
	if rep == nil {
		return State{}, err
	}
	return State{Running: true, PID: rec.Init.PID, Programs: rep.Programs}, nil
}

// Programs returns those that the sandbox was last told to run.
func (s Sandbox) Programs() ([]supervise.Program, error) {
	var o orders
	_, err := load(s.Dir, programsFile, &o)
	return o.Programs, err
}

// inspect returns a report only if the init is alive and has finished its set-up.
func (s Sandbox) inspect() (record, *report, error) {
	rec, err := s.record()
	if err != nil || !rec.Init.alive() {
		return rec, nil, err
	}
	var rep report
	if ok, err := load(s.Dir, statusFile, &rep); !ok {
		return rec, nil, err
	}
	return rec, &rep, nil
}

// record returns an empty record unless there is one from this boot.
func (s Sandbox) record() (record, error) {
	boot, err := bootID()
	if err != nil {
		return record{}, err
	}
	var rec record
	if ok, err := load(s.Dir, recordFile, &rec); !ok || rec.Boot != boot {
		return record{}, err
	}
	return rec, nil
}

func ordersFor(programs []supervise.Program) orders {
	data, _ := json.Marshal(programs) // Plain data, which cannot fail.
	return orders{format, fmt.Sprintf("%x", sha256.Sum256(data)), programs}
}

// applyPrograms returns once the init's report is about these programs.
func (s Sandbox) applyPrograms(ctx context.Context, rec record, rep *report, programs []supervise.Program) error {
	want := ordersFor(programs)
	if err := save(s.Dir, programsFile, want); err != nil || rep.Revision == want.Revision {
		return err
	}
	if err := rec.Init.signal(syscall.SIGHUP); err != nil {
		return err
	}
	err := await(ctx, patience, func() bool {
		_, now, _ := s.inspect()
		return now == nil || now.Revision == want.Revision
	})
	if err != nil {
		return fmt.Errorf("the init, process %d, has not taken up its new programs: %w", rec.Init.PID, err)
	}
	return nil
}

func (s Sandbox) applyLimits(ctx context.Context, rec record, limits cgroup.Limits) error {
	if rec.Limits != nil && *rec.Limits == limits {
		return nil
	}
	rec.Limits = nil
	if err := save(s.Dir, recordFile, rec); err != nil {
		return err
	}
	if err := rec.Cgroup.SetLimits(ctx, limits); err != nil {
		return err
	}
	rec.Limits = &limits
	return save(s.Dir, recordFile, rec)
}
