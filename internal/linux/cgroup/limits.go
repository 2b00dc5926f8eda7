// Package cgroup gives a tree of processes a control group of its own, on cgroup v1, v2 or both, with or without systemd.
package cgroup

import (
	"fmt"
	"strconv"
)

// Limits bounds a group. Zero means no limit.
type Limits struct {
	MemoryBytes int64 `json:"memoryBytes,omitempty"`
	MilliCPU    int64 `json:"milliCPU,omitempty"`
	Pids        int64 `json:"pids,omitempty"`
}

const (
	cpuPeriod   = 100_000 // microseconds; the kernel's default
	minMilliCPU = 10      // the kernel's smallest quota, 1 ms
)

// Validate rejects limits that the kernel would reject.
func (l Limits) Validate() error {
	if l.MemoryBytes < 0 || l.MilliCPU < 0 || l.Pids < 0 {
		return fmt.Errorf("limits %+v: none may be negative; use 0 for no limit", l)
	}
	if l.MilliCPU > 0 && l.MilliCPU < minMilliCPU {
		return fmt.Errorf("a CPU limit of %dm is too small; use at least %dm", l.MilliCPU, minMilliCPU)
	}
	return nil
}

// setting is one limit as the kernel takes it.
type setting struct {
	controller  string
	file, value string
	required    bool // false if a missing file does not matter, as when a limit is lifted
}

func (l Limits) settings(v1 func(controller string) bool) []setting {
	quota := l.MilliCPU * cpuPeriod / 1000
	memory := setting{"memory", "memory.max", numberOr(l.MemoryBytes, "max"), l.MemoryBytes > 0}
	if v1("memory") {
		memory.file, memory.value = "memory.limit_in_bytes", numberOr(l.MemoryBytes, "-1")
	}
	cpu := setting{"cpu", "cpu.max", numberOr(quota, "max"), quota > 0}
	if v1("cpu") {
		cpu.file, cpu.value = "cpu.cfs_quota_us", numberOr(quota, "-1")
	}
	return append(l.swap(v1("memory")), memory, cpu, setting{"pids", "pids.max", numberOr(l.Pids, "max"), l.Pids > 0})
}

// swap keeps a group at its memory limit from growing into the host's swap. A kernel without swap lacks the file.
func (l Limits) swap(v1 bool) []setting {
	switch {
	case v1 && l.MemoryBytes > 0:
		return []setting{{"memory", "memory.swappiness", "0", false}}
	case v1:
		return nil
	case l.MemoryBytes > 0:
		return []setting{{"memory", "memory.swap.max", "0", false}}
	}
	return []setting{{"memory", "memory.swap.max", "max", false}}
}

func numberOr(n int64, none string) string {
	if n == 0 {
		return none
	}
	return strconv.FormatInt(n, 10)
}
