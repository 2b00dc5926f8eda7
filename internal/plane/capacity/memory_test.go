package capacity

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/cgroup"
)

func TestChooseVictim(t *testing.T) {
	usage := func(project string, pid int, mib int64) planeUsage {
		return planeUsage{project: project, byPID: map[int]int64{pid: mib << 20, pid + 1: 40 << 20}}
	}
	for name, c := range map[string]struct {
		planes []planeUsage
		pid    int
	}{
		"ordinary planes are left alone":        {[]planeUsage{usage("shop", 10, 400), usage("shop", 20, 400)}, 0},
		"so are the operator's and the API's":   {[]planeUsage{usage("default", 10, 8000), usage("", 20, 8000)}, 0},
		"the largest tenant's plane goes":       {[]planeUsage{usage("default", 10, 8000), usage("shop", 20, 900), usage("blog", 30, 2000)}, 30},
		"spreading the load hides nobody":       {[]planeUsage{usage("blog", 10, 2000), usage("shop", 20, 1500), usage("shop", 30, 1600)}, 30},
		"planes that each take a little add up": {[]planeUsage{usage("blog", 10, 550), usage("blog", 20, 500), usage("blog", 30, 500), usage("shop", 40, 900)}, 10},
		"idle planes count for nothing":         {[]planeUsage{usage("blog", 10, 700), usage("blog", 20, 250), usage("blog", 30, 250), usage("shop", 40, 900)}, 40},
	} {
		t.Run(name, func(t *testing.T) {
			if _, pid, found := chooseVictim(c.planes, planeMemory); pid != c.pid || found != (c.pid != 0) {
				t.Errorf("chose process %d (%v), want %d", pid, found, c.pid)
			}
		})
	}
}

func TestEvictKillsOnlyAMemberOfThePlane(t *testing.T) {
	sleeper := exec.CommandContext(t.Context(), "sleep", "600")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	pid := sleeper.Process.Pid
	group, err := cgroup.Plan(fmt.Sprint("wetdock-test-evict-", os.Getpid()))
	if err != nil {
		t.Fatal(err)
	}
	large := []planeUsage{{project: "shop", group: group, byPID: map[int]int64{pid: 4 * planeMemory}}}
	if evict(large, planeMemory) {
		t.Fatal("a process outside the plane's cgroup was killed")
	}

	t.Cleanup(func() {
		if err := group.Destroy(context.Background()); err != nil {
			t.Error(err)
		}
	})
	if err := group.Create(t.Context(), pid, cgroup.Limits{}); err != nil {
		t.Fatal(err)
	}
	if measured := anonymousMemory(group); len(measured) != 1 || measured[pid] <= 0 {
		t.Errorf("measured %v, want some memory of process %d", measured, pid)
	}
	if !evict(large, planeMemory) {
		t.Fatal("nothing was killed")
	}
	if err := sleeper.Wait(); err == nil || err.Error() != "signal: killed" {
		t.Errorf("the process ended with %v, want it killed", err)
	}
}
