package supervise

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"
)

// Supervisor keeps a changing set of programs running. The programs die with the supervisor's process, but their own children do not.
type Supervisor struct {
	// Confine, if set before Run, is called before each start, on the thread that forks. No other code ever runs on that
	// thread, so Confine may drop the thread's privileges.
	Confine func(*syscall.SysProcAttr) error
	// Died, if set before Run, is called each time that a program exits unexpectedly, or cannot start.
	Died func(Status)

	logDir    string
	onChange  func()
	stableRun time.Duration
	changed   chan struct{} // wakes Run; never closed
	children  children

	mu      sync.Mutex
	runners []*runner // in the order given
	frozen  bool      // set by StopAndFreeze
}

// New returns a supervisor that logs to logDir/NAME.log. Run calls onChange, which may be nil, after Status has changed.
func New(logDir string, onChange func()) *Supervisor {
	return &Supervisor{logDir: logDir, onChange: onChange, stableRun: 30 * time.Second, changed: make(chan struct{}, 1)}
}

// Set replaces the programs that should run, and does not wait for them. If two programs have the same key, the first one wins.
func (s *Supervisor) Set(programs []Program) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.frozen {
		return
	}
	var next []*runner
	for _, p := range programs {
		if slices.ContainsFunc(next, func(r *runner) bool { return r.program.Key() == p.Key() }) {
			continue
		}
		if i := slices.IndexFunc(s.runners, func(r *runner) bool { return r.program.Equal(p) }); i >= 0 {
			s.runners[i].after.Store(&p.After)
			next = append(next, s.runners[i])
		} else {
			next = append(next, newRunner(s, p))
		}
	}
	if !slices.Equal(next, s.runners) {
		s.runners = next
		s.notify()
	}
}

// StopAndFreeze stops the named program, and returns once it has exited or ctx is done. The other programs keep running,
// and later calls of Set are ignored.
func (s *Supervisor) StopAndFreeze(ctx context.Context, name string) {
	s.mu.Lock()
	before := s.runners
	s.runners = slices.DeleteFunc(slices.Clone(before), func(r *runner) bool { return r.program.Name == name })
	s.frozen = true
	s.notify()
	s.mu.Unlock()
	for _, r := range before {
		if r.program.Name == name && r.currentStatus().Running {
			select {
			case <-r.done:
			case <-ctx.Done():
			}
		}
	}
}

// Status reports on the programs of the last Set, in its order.
func (s *Supervisor) Status() []Status {
	var all []Status
	for _, r := range s.desiredRunners() {
		all = append(all, r.currentStatus())
	}
	return all
}

// Run runs the programs until ctx is done, then stops them in reverse order and waits. Call it once.
func (s *Supervisor) Run(ctx context.Context) error {
	var (
		running sync.WaitGroup
		current []*runner
		slots   = map[Key]*slot{}
	)
	for {
		select {
		case <-s.changed:
			current = s.converge(current, slots, &running)
		case <-ctx.Done():
			for _, r := range slices.Backward(current) {
				close(r.stop)
				<-r.done
			}
			running.Wait()
			for _, sl := range slots {
				sl.close()
			}
			s.callOnChange()
			return nil
		}
		s.callOnChange()
	}
}

// slot is what successive programs with the same key share.
type slot struct {
	log    io.WriteCloser // shared by all slots of one name
	output *output        // belongs to the active runner
	free   chan struct{}  // closed when the newest runner has ended
}

func (sl *slot) close() {
	if sl.output != nil {
		sl.output.close()
	}
	_ = sl.log.Close()
}

// converge stops the runners that are no longer wanted and starts the new ones, without waiting for either.
func (s *Supervisor) converge(current []*runner, slots map[Key]*slot, running *sync.WaitGroup) []*runner {
	wanted := s.desiredRunners()
	for _, r := range current {
		if !slices.Contains(wanted, r) {
			close(r.stop)
		}
	}
	for _, r := range wanted {
		if slices.Contains(current, r) {
			continue
		}
		key := r.program.Key()
		if slots[key] == nil {
			slots[key] = &slot{log: s.logOf(key.Name, slots)}
		}
		sl := slots[key]
		predecessorDone := sl.free
		sl.free = r.done
		running.Go(func() {
			defer close(r.done)
			if predecessorDone != nil {
				<-predecessorDone // The successor may need the same port or lock.
			}
			r.run(sl)
		})
	}
	return wanted
}

func (s *Supervisor) logOf(name string, slots map[Key]*slot) io.WriteCloser {
	for key, sl := range slots {
		if key.Name == name {
			return sl.log
		}
	}
	return &lumberjack.Logger{Filename: filepath.Join(s.logDir, name+logSuffix), MaxSize: 10, MaxBackups: 2}
}

func (s *Supervisor) desiredRunners() []*runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.runners
}

func (s *Supervisor) notify() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *Supervisor) callOnChange() {
	if s.onChange != nil {
		s.onChange()
	}
}
