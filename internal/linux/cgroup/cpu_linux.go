package cgroup

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// CPUTime returns the CPU time that the group's processes have used, including processes that have exited.
func (g Group) CPUTime() (time.Duration, error) {
	d := g.dirOf("cpuacct")
	text, unit := read(d.Path, "cpuacct.usage"), time.Nanosecond
	if d.Controllers == "" {
		_, text, _ = strings.Cut(read(d.Path, "cpu.stat"), "usage_usec ")
		text, _, _ = strings.Cut(text, "\n")
		unit = time.Microsecond
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("cgroup %s reports no CPU time", g.Name)
	}
	return time.Duration(n) * unit, nil
}

// SetIdle sets cpu.idle. An idle group gets only the CPU time that its siblings leave, and is preempted as soon as one
// of them wakes. A low weight would not give that preemption. Before Linux 5.15 the error matches fs.ErrNotExist.
func (g Group) SetIdle(idle bool) error {
	value := "0"
	if idle {
		value = "1"
	}
	return write(g.dirOf("cpu").Path, "cpu.idle", value)
}
