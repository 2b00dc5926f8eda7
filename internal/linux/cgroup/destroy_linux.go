package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// destroyTimeout bounds the wait for a process that is stuck in the kernel.
const destroyTimeout = 2 * time.Minute

// Destroy kills every process in the group and removes the group, with all groups below it. A missing group is not an error.
func (g Group) Destroy(ctx context.Context) error {
	for _, d := range g.Dirs {
		// A damaged state file must never make this kill the rest of the host.
		if base := filepath.Base(d.Path); !namePattern.MatchString(g.Name) || base != g.Name && base != g.unit() {
			return fmt.Errorf("%s is not the cgroup of %q", d.Path, g.Name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, destroyTimeout)
	defer cancel()
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		var busy error
		for _, d := range g.Dirs {
			if err := d.tryDestroy(); err != nil {
				busy = err
			}
		}
		if busy == nil {
			break
		}
		if !errors.Is(busy, unix.EBUSY) {
			return busy
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("processes of %s have not ended: %w: %w", g.Name, busy, ctx.Err())
		case <-time.After(pause):
		}
	}
	if g.Scope && underSystemd() {
		return g.stopScope(ctx)
	}
	return nil
}

// tryDestroy makes one attempt to empty and remove a tree of cgroups.
func (d Dir) tryDestroy() error {
	if !isCgroup(d.Path) {
		return nil
	}
	killed := d.Controllers == "" && write(d.Path, "cgroup.kill", "1") == nil // Linux 5.14 and later
	var failure error
	for _, dir := range slices.Backward(d.tree()) {
		if !killed {
			killMembers(dir)
		}
		if listContains(d.Controllers, "freezer") {
			_ = write(dir, "freezer.state", "THAWED") // On v1, a frozen process cannot die.
		}
		if err := unix.Rmdir(dir); err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENODEV) {
			failure = fmt.Errorf("remove cgroup %s: %w", dir, err)
		}
	}
	return failure
}

// killMembers takes a handle on each process and then checks that it is still a member, since ids are reused.
func killMembers(dir string) {
	handles := map[int]*os.Process{}
	for _, pid := range members(dir) {
		if p, err := os.FindProcess(pid); err == nil {
			handles[pid] = p
		}
	}
	for _, pid := range members(dir) {
		if p := handles[pid]; p != nil {
			_ = p.Kill()
		}
	}
	for _, p := range handles {
		_ = p.Release()
	}
}

func members(dir string) []int {
	var pids []int
	for field := range strings.FieldsSeq(read(dir, "cgroup.procs")) {
		// A process outside our PID namespace is listed as 0.
		if pid, err := strconv.Atoi(field); err == nil && pid > 0 {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}
