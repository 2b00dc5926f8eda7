package sandbox

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

func TestChangesToARunningSandbox(t *testing.T) {
	f := newFixture(t, Plane)
	f.spec.Programs = []supervise.Program{f.program("a", "exec sleep 600")}
	first := f.ensure()
	program := f.awaitProgram(running)

	before, err := os.Stat(f.Dir)
	must(t, err)
	f.ensure()
	if after, _ := os.Stat(f.Dir); !after.ModTime().Equal(before.ModTime()) {
		t.Error("a settled sandbox was written to")
	}

	self := f.spec.Init
	f.spec.Init, f.spec.Limits.Pids = "/another/version", 321
	f.spec.Programs = append(f.spec.Programs, f.program("b", "exec sleep 600"))
	if got := f.ensure(); got.PID != first.PID || len(got.Programs) != 2 || got.Programs[0].PID != program.PID {
		t.Errorf("was %+v with %+v, and is %+v", first, program, got)
	}
	st, err := f.loadState()
	must(t, err)
	var pids []byte
	for _, d := range st.Cgroup.Dirs {
		data, _ := os.ReadFile(filepath.Join(d.Path, "pids.max"))
		pids = append(pids, data...)
	}
	if string(pids) != "321\n" {
		t.Errorf("the limit on processes is %q", pids)
	}

	f.spec.Init, f.spec.Hostname = self, "renamed"
	if got := f.ensure(); got.PID == first.PID {
		t.Error("a new host name did not restart it")
	}
	f.awaitInits(1)
}

func TestStopTerminatesThenKills(t *testing.T) {
	f := newFixture(t, Host)
	f.spec.Programs = []supervise.Program{f.program("polite", "trap 'echo bye; exit' TERM; echo ready; while sleep 0.02; do :; done")}
	f.spec.Programs[0].StopTimeout = testTimeout
	awaitReady := func(name string) {
		f.ensure()
		nstest.Eventually(t, testTimeout, func() error { _, err := os.Stat(filepath.Join(f.LogDir(), name+".log")); return err })
	}
	awaitReady("polite")
	must(t, f.Stop(t.Context(), testTimeout))
	if log := readFile(t, filepath.Join(f.LogDir(), "polite.log")); log != "ready\nbye" {
		t.Errorf("the log is %q", log)
	}

	f.spec.Programs = []supervise.Program{f.program("deaf", "trap '' TERM; setsid sleep 600 & echo $!; wait")}
	f.spec.Programs[0].StopTimeout = time.Hour
	awaitReady("deaf")
	for range 2 {
		must(t, f.Stop(t.Context(), 50*time.Millisecond))
	}
	f.checkGone()
	for range 2 {
		must(t, f.Remove(t.Context()))
	}
	if _, err := os.Stat(f.Dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the directory is left: %v", err)
	}
}

func TestOutlivesItsStarterAndInheritsNothing(t *testing.T) {
	f := newFixture(t, Host)
	lock := filepath.Join(t.TempDir(), "lock")
	cmd := exec.Command("sh", "-c", `umask 077; exec 9>"$0"; flock 9; exec "$@"`, lock)
	cmd.Args, cmd.Env = append(cmd.Args, f.starter().Args...), append(os.Environ(), "SECRET=leaked")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	started, err := f.State()
	must(t, err)
	if adopted := f.ensure(); adopted.PID != started.PID {
		t.Errorf("started %+v, adopted %+v", started, adopted)
	}
	if err := exec.Command("flock", "--nonblock", lock, "true").Run(); err != nil {
		t.Errorf("the starter's lock is still held: %v", err)
	}
	f.expect("echo $SECRET; pwd; umask; ls /proc/self/fd", "/ 0022 0 1 2 3")
}

func TestConcurrentCallersShareOneInit(t *testing.T) {
	f := newFixture(t, Network)
	var callers sync.WaitGroup
	pids := make([]int, 8)
	for i := range pids {
		callers.Go(func() {
			state, err := f.Ensure(t.Context(), f.spec)
			if err != nil {
				t.Error(err)
			}
			pids[i] = state.PID
		})
	}
	callers.Wait()
	want := f.ensure().PID
	for _, pid := range pids {
		if pid != want {
			t.Fatalf("callers got %v", pids)
		}
	}
}

func TestStarterKilledAtAnyPoint(t *testing.T) {
	f := newFixture(t, Machine)
	began := time.Now()
	f.ensure()
	took := time.Since(began)
	const rounds = 12
	for round := range time.Duration(rounds) {
		must(t, f.Stop(t.Context(), 0))
		cmd := f.starter()
		out, err := cmd.StdoutPipe()
		must(t, errors.Join(err, cmd.Start()))
		_, _ = bufio.NewReader(out).ReadString('\n')
		time.Sleep(took * round * round / (rounds * rounds)) // The sleep chooses the point, and every point must work.
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		if round%2 == 0 {
			f.expect("hostname", "box")
			f.awaitInits(1)
		}
		must(t, f.Stop(t.Context(), 0))
		f.checkGone()
	}
}

func TestDeadInitIsReapedAndReplaced(t *testing.T) {
	f := newFixture(t, Network)
	old := f.ensure()
	must(t, syscall.Kill(old.PID, syscall.SIGKILL))
	nstest.Eventually(t, testTimeout, func() error {
		if _, err := os.Stat(fmt.Sprint("/proc/", old.PID)); err == nil {
			return errors.New("it is still there")
		}
		return nil
	})
	if state, err := f.State(); state.Running || err != nil {
		t.Errorf("state %+v, error %v", state, err)
	}
	f.ensure()
}

func TestStaleStateFileKillsNoOtherProcess(t *testing.T) {
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, bystander.Start())
	same, _ := identify(bystander.Process.Pid)
	boot, err := bootID()
	must(t, err)
	for name, st := range map[string]sandboxState{
		"earlier boot": {Format: format, Boot: "earlier", Init: same},
		"reused id":    {Format: format, Boot: boot, Init: process{same.PID, "1"}},
	} {
		f := newFixture(t, Host)
		must(t, errors.Join(save(f.Dir, stateFile, st), save(f.Dir, statusFile, initStatus{})))
		if state, err := f.State(); state.Running || err != nil {
			t.Errorf("%s: state %+v, error %v", name, state, err)
		}
		f.ensure()
		if !same.alive() {
			t.Fatalf("%s: the bystander was killed", name)
		}
	}
}

func TestLostStateFileLeavesNoSecondInit(t *testing.T) {
	f := newFixture(t, Network)
	f.ensure()
	must(t, os.Truncate(filepath.Join(f.Dir, stateFile), 0))
	f.ensure()
	f.awaitInits(1)
}

func TestFailedStartSaysWhyAndLeavesNothing(t *testing.T) {
	for want, corrupt := range map[string]func(*Spec){
		"/no/such/init":   func(s *Spec) { s.Init = "/no/such/init" },
		"ended before":    func(s *Spec) { s.Init = "/bin/false" },
		"/no/such/source": func(s *Spec) { s.Mounts = []Mount{{Source: "/no/such/source", Target: "/a"}} },
		"mount on /a/b": func(s *Spec) {
			s.Mounts = []Mount{{Source: t.TempDir(), Target: "/a/b"}, {Source: t.TempDir(), Target: "/a", ReadOnly: true}}
		},
		"choose a target": func(s *Spec) { s.Mounts[0].Target = "/a/../proc/1" },
		"absolute":        func(s *Spec) { s.Mounts[0].Target = "a" },
		"other than root": func(s *Spec) { s.User = 0 },
		"not a host name": func(s *Spec) { s.Hostname = "a\nb" },
		"unknown kind":    func(s *Spec) { s.Kind = "" },
		"too small":       func(s *Spec) { s.Limits.MilliCPU = 1 },
		"is taken":        func(s *Spec) { s.Programs = []supervise.Program{{Name: "a"}, {Name: "a"}} },
	} {
		f := newFixture(t, Plane)
		corrupt(&f.spec)
		if _, err := f.Ensure(t.Context(), f.spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		f.checkGone()
	}
}

func TestRefusedChangeKeepsItRunning(t *testing.T) {
	f := newFixture(t, Plane)
	before := f.ensure()
	f.spec.Mounts = append(f.spec.Mounts, Mount{Source: "/no/such/source", Target: "/a"})
	_, err := f.Ensure(t.Context(), f.spec)
	if after, _ := f.State(); err == nil || after.PID != before.PID {
		t.Errorf("error %v; was %+v, is %+v", err, before, after)
	}
}

func BenchmarkEnsure(b *testing.B) {
	b.Run("baseline-unshare", func(b *testing.B) {
		for b.Loop() {
			must(b, exec.Command("unshare", "--mount", "--net", "--pid", "--ipc", "--uts", "--fork", "true").Run())
		}
	})
	for _, kind := range []Kind{Network, Plane, Machine} {
		b.Run("start-"+string(kind), func(b *testing.B) {
			f := newFixture(b, kind)
			for b.Loop() {
				f.ensure()
				b.StopTimer()
				must(b, f.Stop(b.Context(), 0))
				b.StartTimer()
			}
		})
	}
	b.Run("unchanged", func(b *testing.B) {
		f := newFixture(b, Plane)
		f.ensure()
		for b.Loop() {
			f.ensure()
		}
	})
}
