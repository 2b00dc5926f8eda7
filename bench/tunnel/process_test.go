//go:build bench && linux

package tunnel_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// start runs cmd until the test ends, and returns its process id.
func start(t *testing.T, cmd *exec.Cmd) int {
	t.Helper()
	var output bytes.Buffer
	cmd.Stderr = &output
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	cmd.WaitDelay = time.Second
	var input io.Closer
	if cmd.Path == self {
		input = must(cmd.StdinPipe())
	}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; run bench/prepare first", err)
	}
	t.Cleanup(func() {
		grace := time.Duration(0)
		if input != nil {
			input.Close()
			grace = 2 * time.Second // To write its profile.
		}
		defer time.AfterFunc(grace, func() { _ = cmd.Process.Kill() }).Stop()
		_ = cmd.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", cmd.Path, output.Bytes()[max(0, output.Len()-2000):])
		}
	})
	return cmd.Process.Pid
}

const self = "/proc/self/exe"

func startRole(t *testing.T, role string, args ...string) int {
	cmd := exec.Command(self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return start(t, cmd)
}

// processTree is the processes and all their descendants.
func processTree(pids []int) (all []int) {
	for _, pid := range pids {
		all = append(all, pid)
		for _, list := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))) {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				all = append(all, processTree([]int{must(strconv.Atoi(child))})...)
			}
		}
	}
	return all
}

// cpuSeconds is user and system time together.
func cpuSeconds(pids []int) (total float64) {
	for _, pid := range processTree(pids) {
		var used unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|2), &used) == nil { // The id of a process's CPU clock.
			total += time.Duration(used.Nano()).Seconds()
		}
	}
	return total
}

// memoryMiB sums a field of /proc/PID/status.
func memoryMiB(pids []int, field string) (total float64) {
	for _, pid := range processTree(pids) {
		_, rest, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), field+":")
		total += must(strconv.ParseFloat(strings.Fields(rest)[0], 64)) / 1024
	}
	return total
}
