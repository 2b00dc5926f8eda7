package rig

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
)

// Process is a tool that runs in the background.
type Process struct {
	// Stdin is nil if the tool was given its input beforehand.
	Stdin io.WriteCloser

	cmd    *exec.Cmd
	done   chan struct{} // closed when the process has ended
	output outputBuffer
}

type outputBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (w *outputBuffer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.text.Write(p)
}

// Start runs the tool until the test ends, at the latest.
func (c Tool) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	p := &Process{cmd: c.Command(t.Context(), args...), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	var err error
	if p.cmd.Stdin == nil {
		p.Stdin, err = p.cmd.StdinPipe()
	}
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		_ = p.cmd.Wait()
	}()
	t.Cleanup(func() { <-p.done })
	return p
}

// PID is the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Output is all that the process has printed so far, on either stream.
func (p *Process) Output() string {
	p.output.mu.Lock()
	defer p.output.mu.Unlock()
	return p.output.text.String()
}

// Await waits until the output matches the pattern, and returns the match and its groups.
func (p *Process) Await(t testing.TB, pattern string) (match []string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	nstest.Eventually(t, Timeout, func() error {
		t.Helper()
		ended := p.ended()
		match = re.FindStringSubmatch(p.Output())
		if match != nil {
			return nil
		}
		if ended {
			t.Fatalf("%s exited without printing %q:\n%s", p.cmd, pattern, p.Output())
		}
		return fmt.Errorf("%s has not printed %q:\n%s", p.cmd, pattern, p.Output())
	})
	return match
}

// Wait waits for the process to end by itself, and returns its exit code.
func (p *Process) Wait(t testing.TB) int {
	t.Helper()
	nstest.Eventually(t, Timeout, func() error {
		if !p.ended() {
			return fmt.Errorf("%s still runs:\n%s", p.cmd, p.Output())
		}
		return nil
	})
	return p.cmd.ProcessState.ExitCode()
}

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// ProcessStatus reads one field of /proc/PID/status. It is empty if there is no such process.
func ProcessStatus(pid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// Alive reports whether the process exists and has not exited.
func Alive(pid int) bool {
	state := ProcessStatus(pid, "State")
	return state != "" && state[0] != 'Z'
}

// Args is a process's command line.
func Args(pid int) []string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
}

// AnonymousMemory is a process's resident memory that no file backs, in MiB.
func AnonymousMemory(pid int) (float64, error) {
	kib, err := strconv.ParseFloat(strings.TrimSuffix(ProcessStatus(pid, "RssAnon"), " kB"), 64)
	if err != nil {
		return 0, fmt.Errorf("memory of process %d: %w", pid, err)
	}
	return kib / 1024, nil
}

// ProcessTree lists a process and all its running descendants, parents first.
func ProcessTree(pid int) []int {
	children := map[string][]int{}
	dirs, _ := filepath.Glob("/proc/[0-9]*")
	for _, dir := range dirs {
		if child, err := strconv.Atoi(filepath.Base(dir)); err == nil && Alive(child) {
			parent := ProcessStatus(child, "PPid")
			children[parent] = append(children[parent], child)
		}
	}
	family := []int{pid}
	for i := 0; i < len(family); i++ {
		family = append(family, children[strconv.Itoa(family[i])]...)
	}
	return family
}

// ProgramPID finds a running program of the sandbox in dir, and returns its PID outside the sandbox.
func ProgramPID(dir, name string) (int, error) {
	state, err := sandbox.Sandbox{Dir: dir}.State()
	if err != nil {
		return 0, err
	}
	for _, program := range state.Programs {
		if program.Name != name || !program.Running {
			continue
		}
		for _, pid := range ProcessTree(state.PID) {
			ids := "\t" + ProcessStatus(pid, "NSpid")
			if ProcessStatus(pid, "PPid") == strconv.Itoa(state.PID) && strings.HasSuffix(ids, "\t"+strconv.Itoa(program.PID)) {
				return pid, nil
			}
		}
	}
	return 0, fmt.Errorf("%s does not run in %s: %+v", name, dir, state)
}

// CPUTime returns the total CPU time that these processes have used.
func CPUTime(t testing.TB, pids ...int) (sum time.Duration) {
	t.Helper()
	for _, pid := range pids {
		var used unix.Timespec
		must(t, unix.ClockGettime(int32(^pid<<3|2), &used)) // This is the clock ID that clock_getcpuclockid computes.
		sum += time.Duration(used.Nano())
	}
	return sum
}
