//go:build e2e && linux

package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/test/rig"
)

func sandboxState(t testing.TB, dir string) sandbox.State {
	t.Helper()
	state, err := sandbox.Sandbox{Dir: dir}.State()
	must(t, err)
	if !state.Running {
		t.Fatalf("the sandbox %s does not run", dir)
	}
	return state
}

func programPID(t testing.TB, dir, name string) (pid int) {
	t.Helper()
	eventually(t, func() (err error) { pid, err = rig.ProgramPID(dir, name); return err })
	return pid
}

func (c *cluster) planeDir(t testing.TB) string {
	t.Helper()
	return filepath.Join(c.Home.Planes(), c.status(t, c.name).Status.ID)
}

func (c *cluster) machineDir(t testing.TB, node string) string {
	t.Helper()
	return filepath.Join(c.Home.Machines(), c.machine(t, node).Spec.ID)
}

func (c *cluster) machineSandbox(t testing.TB, node string) sandbox.State {
	t.Helper()
	return sandboxState(t, c.machineDir(t, node))
}

// sandboxPIDs returns the init PID of each of the service's sandboxes, by directory.
func (h *host) sandboxPIDs(t testing.TB) map[string]int {
	t.Helper()
	pids := map[string]int{h.Home.FrontDoor(): sandboxState(t, h.Home.FrontDoor()).PID}
	for _, parent := range []string{h.Home.Planes(), h.Home.Routers(), h.Home.Machines()} {
		for _, id := range entries(t, parent) {
			if dir := filepath.Join(parent, id); !strings.Contains(id, ".") {
				pids[dir] = sandboxState(t, dir).PID
			}
		}
	}
	return pids
}

func (h *host) servicePID(t testing.TB) int {
	t.Helper()
	text, err := os.ReadFile(h.Home.PID())
	must(t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	must(t, err)
	return pid
}

// processes lists the service and all that runs in its sandboxes.
func (h *host) processes(t testing.TB) []int {
	t.Helper()
	pids := []int{h.servicePID(t)}
	for _, init := range h.sandboxPIDs(t) {
		pids = append(pids, rig.ProcessTree(init)...)
	}
	return pids
}

func (h *host) killService(t testing.TB) {
	t.Helper()
	pid := h.servicePID(t)
	if !slices.Contains(rig.Args(pid), "serve") {
		t.Fatalf("service.pid names %d, which is %q", pid, rig.Args(pid))
	}
	must(t, syscall.Kill(pid, syscall.SIGKILL))
	awaitGone(t, pid)
}

func awaitGone(t testing.TB, pids ...int) {
	t.Helper()
	eventually(t, func() error {
		if i := slices.IndexFunc(pids, rig.Alive); i >= 0 {
			return fmt.Errorf("process %d still runs: %q", pids[i], rig.Args(pids[i]))
		}
		return nil
	})
}

func rootOf(pid int) string { return fmt.Sprintf("/proc/%d/root", pid) }

// cgroupsNamed lists the cgroups whose names hold one of the ids.
func cgroupsNamed(ids ...string) (found []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(d.Name(), id) }) {
			found = append(found, path)
		}
		return nil
	})
	return found
}
