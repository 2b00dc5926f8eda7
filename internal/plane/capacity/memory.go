package capacity

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/plane"
)

const (
	memoryCheckInterval = 250 * time.Millisecond
	// reclaimDelay lets the kernel reclaim a killed process's memory before the next decision.
	reclaimDelay = time.Second
)

// planeUsage is the anonymous memory, in bytes, of each process of one control plane.
type planeUsage struct {
	id, project string
	group       cgroup.Group
	byPID       map[int]int64
}

func (u planeUsage) total() (sum int64) {
	for _, size := range u.byPID {
		sum += size
	}
	return sum
}

// chooseVictim finds the project that uses the most memory beyond what its planes were admitted with. If that excess is
// more than tolerated, it picks the largest process of the project's largest plane. It compares projects, because a
// tenant could otherwise spread its load over several clusters.
func chooseVictim(planes []planeUsage, tolerated int64) (victim planeUsage, pid int, found bool) {
	excess := map[string]int64{}
	for _, u := range planes {
		excess[u.project] += max(u.total()-planeMemory, 0)
	}
	planes = slices.DeleteFunc(slices.Clone(planes), func(u planeUsage) bool {
		return u.project == "" || u.project == v1.DefaultProject || excess[u.project] <= tolerated
	})
	if len(planes) == 0 {
		return victim, 0, false
	}
	victim = slices.MaxFunc(planes, func(a, b planeUsage) int {
		return cmp.Or(cmp.Compare(excess[a.project], excess[b.project]), cmp.Compare(a.total(), b.total()))
	})
	for candidate, size := range victim.byPID {
		if size > victim.byPID[pid] {
			pid = candidate
		}
	}
	return victim, pid, true
}

// GuardMemory keeps tenants' control planes out of the second half of the memory reserve, until ctx is cancelled. The
// planes' own limits cannot do that, since they add up to more than the host has.
func GuardMemory(ctx context.Context, h home.Home) {
	threshold := MemoryReserve() / 2
	// A project that uses less than this cannot have caused the shortage.
	tolerated := max(threshold, planeMemory)
	for pause.For(ctx, memoryCheckInterval) {
		if available, _ := preflight.Memory(); available >= 0 && available < threshold && evict(measurePlanes(h), tolerated) {
			pause.For(ctx, reclaimDelay)
		}
	}
}

func measurePlanes(h home.Home) (planes []planeUsage) {
	for _, id := range home.IDsIn(h.Planes()) {
		dir := filepath.Join(h.Planes(), id)
		if group, runs := (sandbox.Sandbox{Dir: dir}).Cgroup(); runs {
			project, _ := os.ReadFile(filepath.Join(dir, "files", plane.ProjectFile)) // The management API has none.
			planes = append(planes, planeUsage{id, string(bytes.TrimSpace(project)), group, anonymousMemory(group)})
		}
	}
	return planes
}

func anonymousMemory(group cgroup.Group) map[int]int64 {
	byPID := map[int]int64{}
	for _, pid := range group.Processes() {
		if process, err := procfs.NewProc(pid); err == nil {
			status, _ := process.NewStatus() // A process that has exited counts as zero.
			byPID[pid] = int64(status.RssAnon)
		}
	}
	return byPID
}

// evict kills one process, which its sandbox restarts with back-off, and reports whether it did.
func evict(planes []planeUsage, tolerated int64) bool {
	victim, pid, found := chooseVictim(planes, tolerated)
	if !found {
		return false
	}
	// The handle is a pidfd, so the process that is still in the cgroup afterwards is the one that gets the signal.
	process, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer process.Release() //nolint:errcheck // It fails only on Windows.
	if !slices.Contains(victim.group.Processes(), pid) || process.Kill() != nil {
		return false
	}
	slog.Warn("the host is nearly out of memory; killed the largest process of a tenant's control plane",
		"project", victim.project, "clusterID", victim.id, "planeMiB", victim.total()>>20, "processMiB", victim.byPID[pid]>>20)
	return true
}
