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

// Supervisor keeps a changing set of programs running. They die with its process; their own children do not.
type Supervisor struct {
	// Confine, if set before Run, is called before each start, on the thread that forks.
	// No other code ever runs on that thread, so Confine may take privileges from it.
	Confine func(*syscall.SysProcAttr) error
	// Died, if set before Run, is called each time that a program ends unasked, or cannot start.
	Died func(Status)

	logDir    string
	onChange  func()
	stableRun time.Duration
	changed   chan struct{} // wakes Run; never closed
	children  children

	mu      sync.Mutex
	runners []*runner // in the order given
	fixed   bool      // by Retire
}

// New makes a supervisor that logs to logDir/NAME.log. Run calls onChange, which may be nil, after Status has changed.
func New(logDir string, onChange func()) *Supervisor {
	return &Supervisor{logDir: logDir, onChange: onChange, stableRun: 30 * time.Second, changed: make(chan struct{}, 1)}
}

// Set names the programs that should run, and does not wait for them. Of two in one place, the first counts.
func (s *Supervisor) Set(programs []Program) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fixed {
		return
	}
	var next []*runner
	for _, p := range programs {
		if slices.ContainsFunc(next, func(r *runner) bool { return r.program.Place() == p.Place() }) {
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

// Retire ends the named program, and returns once it has ended or ctx has. The others run on, and no later Set changes them.
func (s *Supervisor) Retire(ctx context.Context, name string) {
	s.mu.Lock()
	before := s.runners
	s.runners, s.fixed = slices.DeleteFunc(slices.Clone(before), func(r *runner) bool { return r.program.Name == name }), true
	s.notify()
	s.mu.Unlock()
	for _, r := range before {
		if r.program.Name == name && r.report().Running {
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
	for _, r := range s.wanted() {
		all = append(all, r.report())
	}
	return all
}

// Run runs the programs until ctx ends, then stops them, last first, and waits. Call it once.
func (s *Supervisor) Run(ctx context.Context) error {
	var (
		running sync.WaitGroup
		current []*runner
		slots   = map[Place]*slot{}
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
			s.report()
			return nil
		}
		s.report()
	}
}

// slot is what the successive programs of one place share.
type slot struct {
	log    io.WriteCloser // shared by all of one name
	output *output        // belongs to the runner whose turn it is
	free   chan struct{}  // closed when the newest runner has ended
}

func (sl *slot) close() {
	if sl.output != nil {
		sl.output.close()
	}
	_ = sl.log.Close()
}

// converge stops the runners that are no longer wanted and starts the new ones, without waiting for either.
func (s *Supervisor) converge(current []*runner, slots map[Place]*slot, running *sync.WaitGroup) []*runner {
	wanted := s.wanted()
	for _, r := range current {
		if !slices.Contains(wanted, r) {
			close(r.stop)
		}
	}
	for _, r := range wanted {
		if slices.Contains(current, r) {
			continue
		}
		place := r.program.Place()
		if slots[place] == nil {
			slots[place] = &slot{log: s.logOf(place.Name, slots)}
		}
		sl := slots[place]
		turn := sl.free
		sl.free = r.done
		running.Go(func() {
			defer close(r.done)
			if turn != nil {
				<-turn // The successor may need the same port or lock.
			}
			r.run(sl)
		})
	}
	return wanted
}

func (s *Supervisor) logOf(name string, slots map[Place]*slot) io.WriteCloser {
	for place, sl := range slots {
		if place.Name == name {
			return sl.log
		}
	}
	return &lumberjack.Logger{Filename: filepath.Join(s.logDir, name+logSuffix), MaxSize: 10, MaxBackups: 2}
}

func (s *Supervisor) wanted() []*runner {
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

func (s *Supervisor) report() {
	if s.onChange != nil {
		s.onChange()
	}
}
