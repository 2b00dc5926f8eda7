package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

const testTimeout = time.Minute

// TestMain lets the test binary stand in for wetdock: as an init, and as a starter in a separate process.
func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) > 2 && os.Args[1] == "internal":
		err = Main(os.Args[3:])
	case len(os.Args) == 4 && os.Args[1] == "ensure":
		var spec Spec
		if err = json.Unmarshal([]byte(os.Args[3]), &spec); err == nil {
			fmt.Println("starting")
			_, err = Sandbox{os.Args[2]}.Ensure(context.Background(), spec)
		}
	case len(os.Args) == 3 && os.Args[1] == "remove":
		err = Sandbox{os.Args[2]}.Remove(context.Background())
	default:
		nstest.Main(m)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // Under the race detector, an ordinary exit takes a second.
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a sandbox that is removed when the test ends.
type fixture struct {
	Sandbox
	t       testing.TB
	spec    Spec
	scripts int
}

func newFixture(t testing.TB, kind Kind) *fixture {
	self, err := os.Executable()
	must(t, err)
	// The path is too long for a socket or a mount option, and has characters that are special to overlayfs.
	dir := filepath.Join(t.TempDir(), strings.Repeat("long", 60), "a,b:c d", strings.Repeat("long", 60))
	f := &fixture{Sandbox: Sandbox{dir}, t: t}
	f.spec = Spec{Name: "wetdock-test-" + rand.Text(), Init: self, Kind: kind, Hostname: "box"}
	if kind == Plane {
		busybox, err := exec.LookPath("busybox")
		must(t, err)
		f.spec.User, f.spec.Mounts = 61234, []Mount{{Source: busybox, Target: "/bin/sh", ReadOnly: true}}
	}
	t.Cleanup(func() {
		if log, _ := os.ReadFile(f.initLogPath()); strings.Contains(string(log), "goroutine") {
			t.Errorf("the init crashed or raced:\n%s", log)
		}
		must(t, f.Remove(context.Background()))
	})
	return f
}

func (f *fixture) program(name, script string) supervise.Program {
	return supervise.Program{Name: name, Path: "/bin/sh", Args: []string{"-c", script}}
}

func (f *fixture) ensure() State {
	f.t.Helper()
	state, err := f.Ensure(f.t.Context(), f.spec)
	if err != nil || !state.Running {
		log, _ := os.ReadFile(f.initLogPath())
		f.t.Fatalf("state %+v, error %v\n%s", state, err, log)
	}
	return state
}

// starter prepares another process to call Ensure.
func (f *fixture) starter() *exec.Cmd {
	spec, err := json.Marshal(f.spec)
	must(f.t, err)
	return exec.Command(f.spec.Init, "ensure", f.Dir, string(spec))
}

// run runs a script as one more program of the sandbox, and returns its output.
func (f *fixture) run(script string) (output string) {
	f.t.Helper()
	f.scripts++
	name := fmt.Sprint("script", f.scripts)
	before := f.spec.Programs
	f.spec.Programs = append(f.spec.Programs, f.program(name, "("+script+"\n); echo END; exec sleep 600"))
	f.ensure()
	f.spec.Programs = before
	nstest.Eventually(f.t, testTimeout, func() error {
		var log strings.Builder
		err := supervise.Tail(f.t.Context(), &log, f.LogDir(), name, 0, false)
		var ended bool
		if output, _, ended = strings.Cut(log.String(), "END\n"); !ended {
			state, _ := f.State()
			return errors.Join(err, fmt.Errorf("output so far %q, state %+v", output, state))
		}
		return nil
	})
	return strings.TrimSpace(output)
}

// expect checks the output of scripts, given as script and output in turn. Spaces and line breaks count alike.
func (f *fixture) expect(pairs ...string) {
	f.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := strings.Join(strings.Fields(f.run(pairs[i])), " "); got != pairs[i+1] {
			f.t.Errorf("%s\n got: %s\nwant: %s", pairs[i], got, pairs[i+1])
		}
	}
}

func (f *fixture) awaitProgram(ok func(supervise.Status) bool) (status supervise.Status) {
	f.t.Helper()
	nstest.Eventually(f.t, testTimeout, func() error {
		state, err := f.State()
		if len(state.Programs) == 0 || !ok(state.Programs[0]) {
			return errors.Join(err, fmt.Errorf("state is %+v", state))
		}
		status = state.Programs[0]
		return nil
	})
	return status
}

func running(s supervise.Status) bool { return s.Running }

// checkGone fails the test if any cgroup or init of the sandbox is left.
func (f *fixture) checkGone() {
	f.t.Helper()
	group, err := cgroup.Plan(f.spec.Name)
	must(f.t, err)
	for _, d := range group.Dirs {
		if _, err := os.Stat(d.Path); err == nil {
			f.t.Errorf("%s is left", d.Path)
		}
	}
	f.awaitInits(0)
}

func (f *fixture) awaitInits(want int) {
	f.t.Helper()
	nstest.Eventually(f.t, testTimeout, func() error {
		commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		var got int
		for _, path := range commands {
			if data, _ := os.ReadFile(path); strings.Contains(string(data), "sandbox\x00"+f.spec.Name) {
				got++
			}
		}
		if got != want {
			return fmt.Errorf("%d inits run, want %d", got, want)
		}
		return nil
	})
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return strings.TrimSpace(string(data))
}
