package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

const testTimeout = time.Minute

func TestMain(m *testing.M) {
	if dir := os.Getenv("SUPERVISE_IN"); dir != "" {
		s := New(dir, nil)
		s.Set([]Program{script("child", dir, "echo $$ >pid; exec sleep 600")})
		_ = s.Run(context.Background())
	}
	// lumberjack has no way to end this goroutine; there is one for each log.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

func script(name, dir, text string) Program {
	return Program{Name: name, Path: "/bin/sh", Args: []string{"-c", text}, Dir: dir}
}

// run runs s until the returned function is called or the test ends.
func run(t *testing.T, s *Supervisor, programs ...Program) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	s.Set(programs)
	running.Go(func() {
		if err := s.Run(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func awaitStatus(t *testing.T, s *Supervisor, i int, ok func(Status) bool) (status Status) {
	t.Helper()
	nstest.Eventually(t, testTimeout, func() error {
		if status = s.Status()[i]; !ok(status) {
			return fmt.Errorf("status is %+v", status)
		}
		return nil
	})
	return status
}

func running(s Status) bool { return s.Running }

func awaitLine(t *testing.T, dir, file string) (line string) {
	t.Helper()
	nstest.Eventually(t, testTimeout, func() error {
		data, _ := os.ReadFile(filepath.Join(dir, file))
		var ok bool
		if line, _, ok = strings.Cut(string(data), "\n"); !ok {
			return fmt.Errorf("%s has no line", file)
		}
		return nil
	})
	return line
}

func touch(t *testing.T, dir, file string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, file), nil, 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestFailuresAreExplainedAndForgotten(t *testing.T) {
	dir := t.TempDir()
	changed := make(chan struct{}, 1000)
	s := New(dir, func() { changed <- struct{}{} })
	s.stableRun = time.Second
	run(t, s, script("p", dir, "test -e fixed && exec sleep 600; echo starting; echo 'Error: port taken' >&2; exit 3"))
	got := awaitStatus(t, s, 0, func(s Status) bool { return s.Failures >= 2 })
	if got.LastExit != "exit status 3" || got.LastOutput != "Error: port taken" || got.Restarts < 1 {
		t.Errorf("status is %+v", got)
	}
	touch(t, dir, "fixed")
	awaitStatus(t, s, 0, func(s Status) bool { return s.Running && s.Failures == 0 })
	if line := awaitLine(t, dir, "p.log"); line != "starting" || len(changed) == 0 {
		t.Errorf("the log starts with %q, and %d changes were reported", line, len(changed))
	}
}

func TestASuspendedProgramIsAFailure(t *testing.T) {
	dir := t.TempDir()
	s := New(dir, nil)
	run(t, s, script("p", dir, "exec sleep 600"))
	pid := awaitStatus(t, s, 0, running).PID
	for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT, syscall.SIGSTOP, syscall.SIGKILL} {
		if err := syscall.Kill(pid, signal); err != nil {
			t.Fatal(err)
		}
		status := awaitStatus(t, s, 0, func(s Status) bool { return s.Running && s.Suspended == (signal == syscall.SIGSTOP) })
		if failure := DescribeFailure([]Status{status}); strings.Contains(failure, "p is suspended") != status.Suspended ||
			(status.PID == pid) == (signal == syscall.SIGKILL) {
			t.Errorf("after %v: %q, %+v", signal, failure, status)
		}
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	s := New(t.TempDir(), nil)
	run(t, s, Program{Name: "missing", Path: "/no/such/program"}, Program{Name: "../escape", Path: "/bin/true"})
	for i, want := range []string{"/no/such/program", "not a program's name"} {
		awaitStatus(t, s, i, func(s Status) bool { return s.Failures > 0 && strings.Contains(s.LastExit, want) })
	}
}

func TestChangeRestartsOnlyThatProgram(t *testing.T) {
	dir := t.TempDir()
	s := New(dir, nil)
	// The old one ignores SIGTERM, and holds a lock that its successor needs.
	a := script("a", dir, "trap '' TERM; exec 9>lock; flock -n 9 || exit 1; echo >locked; exec sleep 600")
	a.StopTimeout = 200 * time.Millisecond
	b, c := script("b", dir, "exec sleep 600"), script("c", dir, "exec sleep 600")
	run(t, s, a, b, c)
	oldA, oldB, oldC := awaitStatus(t, s, 0, running), awaitStatus(t, s, 1, running), awaitStatus(t, s, 2, running)
	awaitLine(t, dir, "locked")

	a.Revision = "2"
	s.Set([]Program{a, b})
	if got := awaitStatus(t, s, 0, running); got.PID == oldA.PID || got.Restarts != 0 || syscall.Kill(oldA.PID, 0) == nil {
		t.Errorf("a was %+v, and is %+v", oldA, got)
	}
	if got := s.Status(); len(got) != 2 || got[1].PID != oldB.PID {
		t.Errorf("b was %+v, and now there are %+v", oldB, got)
	}
	awaitDeath(t, oldC.PID)
}

func awaitDeath(t *testing.T, pid int) {
	t.Helper()
	nstest.Eventually(t, testTimeout, func() error {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil && !strings.Contains(string(stat), ") Z ") {
			return errors.New("it still runs")
		}
		return nil
	})
}

func TestAfterAndOrderOfStopping(t *testing.T) {
	dir := t.TempDir()
	s := New(dir, nil)
	polite := func(name string) Program {
		p := script(name, dir, "trap 'echo $0 >>order; exit' TERM; ls gate >$0 2>&1; while sleep 0.02; do :; done")
		p.Args, p.StopTimeout = append(p.Args, name), testTimeout
		return p
	}
	first, second := polite("first"), polite("second")
	first.After = filepath.Join(dir, "gate")
	stop := run(t, s, first, second)
	awaitLine(t, dir, "second")
	touch(t, dir, "gate")
	if line := awaitLine(t, dir, "first"); line != "gate" {
		t.Errorf("it started before its file was there: %s", line)
	}
	stop()
	if order, _ := os.ReadFile(filepath.Join(dir, "order")); string(order) != "second\nfirst\n" {
		t.Errorf("they stopped in the order %q", order)
	}
}

func TestDaemonSurvivesAndDelaysNothing(t *testing.T) {
	dir := t.TempDir()
	s := New(dir, nil)
	run(t, s, script("p", dir, `test -e forked && exec sleep 600; touch forked
		(for i in $(seq 3000); do test -e speak && break; sleep 0.02; done; echo from the daemon) &`))
	awaitStatus(t, s, 0, func(s Status) bool { return s.Running && s.Restarts == 1 })
	touch(t, dir, "speak")
	if line := awaitLine(t, dir, "p.log"); line != "from the daemon" {
		t.Errorf("the log has %q", line)
	}
}

func TestUnwritableLogBlocksNothing(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/dev/full", filepath.Join(dir, "p.log")); err != nil {
		t.Fatal(err)
	}
	s := New(dir, nil)
	run(t, s, script("p", dir, "seq 300000 && echo cannot go on"))
	if got := awaitStatus(t, s, 0, func(s Status) bool { return s.Failures > 0 }); got.LastOutput != "cannot go on" {
		t.Errorf("status is %+v", got)
	}
}

func TestEnvironmentIsNotInherited(t *testing.T) {
	t.Setenv("SECRET", "leaked")
	dir := t.TempDir()
	p := script("p", dir, `echo "PATH=$PATH $SECRET$GIVEN"; exec sleep 600`)
	p.Env = []string{"GIVEN=given"}
	run(t, New(dir, nil), p)
	if line := awaitLine(t, dir, "p.log"); line != DefaultPath+" given" {
		t.Errorf("it saw %q", line)
	}
}

func TestProgramsDieWithTheSupervisor(t *testing.T) {
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe")
	cmd.Env = []string{"SUPERVISE_IN=" + dir}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	pid, err := strconv.Atoi(awaitLine(t, dir, "pid"))
	if err := errors.Join(err, cmd.Process.Kill()); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()
	awaitDeath(t, pid)
}

func TestBackOff(t *testing.T) {
	for failures, want := range map[int]time.Duration{1: 100 * time.Millisecond, 4: 800 * time.Millisecond, 1000: 10 * time.Second} {
		if got := backOff(failures); got != want {
			t.Errorf("after %d failures: %v, want %v", failures, got, want)
		}
	}
}
