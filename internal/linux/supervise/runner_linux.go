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

// backOff returns the delay before the next start.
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
			r.recordExit("cannot start: "+err.Error(), "", false)
		} else {
			r.update(func(s *Status) {
				s.Running, s.PID = true, cmd.Process.Pid
				s.Since = time.Now()
				s.Restarts = restarts
			})
			expected := r.wait(cmd)
			r.recordExit(cmd.ProcessState.String(), exitSummary(sl.output.takeRecent()), expected)
		}
		if died := r.supervisor.Died; died != nil && !r.stopped() {
			died(r.currentStatus())
		}
		if !r.pause(backOff(r.currentStatus().Failures)) {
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
		sl.output, err = newOutput(sl.log)
		if err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Dir = cmp.Or(p.Dir, "/")
	cmd.Env = append([]string{DefaultPath}, p.Env...)
	cmd.Stdout, cmd.Stderr = sl.output.writer, sl.output.writer
	// In its own process group, a program does not get Ctrl-C. The supervisor stops it in order instead.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if confine := r.supervisor.Confine; confine != nil {
		if err := confine(cmd.SysProcAttr); err != nil {
			return nil, err
		}
	}
	return cmd, r.supervisor.children.start(cmd)
}

// wait returns once the process has exited, and reports whether the exit was requested or followed a stable run.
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
			expected = true
			stop = nil
			kill = time.After(cmp.Or(r.program.StopTimeout, defaultStopTimeout))
			_ = cmd.Process.Signal(syscall.SIGTERM)
		case <-kill:
			_ = cmd.Process.Kill()
		}
	}
}

func (r *runner) recordExit(how, output string, expected bool) {
	r.update(func(s *Status) {
		s.Running, s.Suspended, s.PID = false, false, 0
		s.Since = time.Now()
		s.LastExit, s.LastOutput = how, output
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

func (r *runner) currentStatus() Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}
