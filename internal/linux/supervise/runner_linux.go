package supervise

import (
	"cmp"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const defaultStopTimeout = 5 * time.Second

// runner keeps one unchanging Program running.
type runner struct {
	supervisor *Supervisor
	program    Program
	stop, done chan struct{}          // both closed by the supervisor
	after      atomic.Pointer[string] // the program's After, which may change while it runs

	mu     sync.Mutex
	status Status
}

func newRunner(s *Supervisor, p Program) *runner {
	p.Args, p.Env = slices.Clone(p.Args), slices.Clone(p.Env)
	r := &runner{supervisor: s, program: p, stop: make(chan struct{}), done: make(chan struct{}), status: Status{Name: p.Name, Slot: p.Slot}}
	r.after.Store(&p.After)
	return r
}

// backOff is the pause before the next start.
func backOff(failures int) time.Duration {
	return min(50*time.Millisecond<<min(failures, 8), 10*time.Second)
}

func (r *runner) run(sl *slot) {
	// The kernel sends the parent-death signal when the forking thread ends, so that thread must outlive the child.
	// It is never unlocked, because Confine may have changed it.
	runtime.LockOSThread()
	for restarts := 0; r.awaitFile(); restarts++ {
		cmd, err := r.start(sl)
		if err != nil {
			r.ended("cannot start: "+err.Error(), "", false)
		} else {
			r.update(func(s *Status) {
				s.Running, s.PID, s.Since, s.Restarts = true, cmd.Process.Pid, time.Now(), restarts
			})
			expected := r.wait(cmd)
			r.ended(cmd.ProcessState.String(), telling(sl.output.take()), expected)
		}
		if died := r.supervisor.Died; died != nil && !r.stopped() {
			died(r.report())
		}
		if !r.pause(backOff(r.report().Failures)) {
			return
		}
	}
}

func (r *runner) stopped() bool {
	select {
	case <-r.stop:
		return true
	default:
		return false
	}
}

// awaitFile waits for the program's After file. It reports false if the runner is stopped first.
func (r *runner) awaitFile() bool {
	if r.stopped() {
		return false
	}
	for began := time.Now(); !present(*r.after.Load()); {
		if !r.pause(min(max(time.Since(began)/500, 10*time.Millisecond), time.Second)) {
			return false
		}
	}
	return true
}

func present(path string) bool {
	if path == "" {
		return true
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return err == nil
	}
	entries, err := os.ReadDir(path)
	return len(entries) > 0 || err != nil // A supervisor may not be allowed to read what its program may.
}

func (r *runner) pause(d time.Duration) bool {
	select {
	case <-r.stop:
		return false
	case <-time.After(d):
		return true
	}
}

func (r *runner) start(sl *slot) (_ *exec.Cmd, err error) {
	p := r.program
	if err := CheckName(p.Name); err != nil {
		return nil, err
	}
	if sl.output == nil {
		if sl.output, err = newOutput(sl.log); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Dir = cmp.Or(p.Dir, "/")
	cmd.Env = append([]string{DefaultPath}, p.Env...)
	cmd.Stdout, cmd.Stderr = sl.output.writer, sl.output.writer
	// In a group of its own, a program gets no Ctrl-C but is stopped in its turn.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if confine := r.supervisor.Confine; confine != nil {
		if err := confine(cmd.SysProcAttr); err != nil {
			return nil, err
		}
	}
	return cmd, r.supervisor.children.start(cmd)
}

// wait returns once the process has ended, and reports whether that was asked for or followed a stable run.
func (r *runner) wait(cmd *exec.Cmd) (expected bool) {
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		r.supervisor.children.wait(cmd, func(suspended bool) { r.update(func(s *Status) { s.Suspended = suspended }) })
	}()
	stable, stop := time.After(r.supervisor.stableRun), r.stop
	var kill <-chan time.Time
	for {
		select {
		case <-exited:
			return expected
		case <-stable:
			expected = true
			r.update(func(s *Status) { s.Failures = 0 })
		case <-stop:
			expected, stop = true, nil
			kill = time.After(cmp.Or(r.program.StopTimeout, defaultStopTimeout))
			_ = cmd.Process.Signal(syscall.SIGTERM)
		case <-kill:
			_ = cmd.Process.Kill()
		}
	}
}

func (r *runner) ended(how, output string, expected bool) {
	r.update(func(s *Status) {
		s.Running, s.Suspended, s.PID, s.Since, s.LastExit, s.LastOutput = false, false, 0, time.Now(), how, output
		if !expected {
			s.Failures++
		}
	})
}

func (r *runner) update(change func(*Status)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.status
	change(&r.status)
	if r.status != before {
		r.supervisor.notify()
	}
}

func (r *runner) report() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}
