package cgroup

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// ProcessorTime is what the group's processes have used, those that have ended included.
func (g Group) ProcessorTime() (time.Duration, error) {
	d := g.dirOf("cpuacct")
	text, unit := read(d.Path, "cpuacct.usage"), time.Nanosecond
	if d.Controllers == "" {
		_, text, _ = strings.Cut(read(d.Path, "cpu.stat"), "usage_usec ")
		text, _, _ = strings.Cut(text, "\n")
		unit = time.Microsecond
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("cgroup %s tells no processor time", g.Name)
	}
	return time.Duration(n) * unit, nil
}

// SetYielding decides whether the group gets only the processor time that its siblings leave, and gives way as soon as
// one of them wakes. A low weight would not do the second. Before Linux 5.15 the error matches fs.ErrNotExist.
func (g Group) SetYielding(yielding bool) error {
	value := "0"
	if yielding {
		value = "1"
	}
	return write(g.dirOf("cpu").Path, "cpu.idle", value)
}
