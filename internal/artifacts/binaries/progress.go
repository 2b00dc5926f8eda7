package binaries

import (
	"fmt"
	"time"
)

// progressInterval is the minimum time between two lines about one piece of work.
const progressInterval = 2 * time.Second

// Progress receives lines for the user, such as "downloading kubelet 1.34.3: 40%". It may be nil. One call into this
// package never calls it from two goroutines at once.
type Progress func(line string)

func (p Progress) printf(format string, args ...any) {
	if p != nil {
		p(fmt.Sprintf(format, args...))
	}
}

// throttled returns a Progress that forwards a line only if progressInterval has passed since the last line, or since this call.
func (p Progress) throttled(now func() time.Time) Progress {
	last := now()
	return func(line string) {
		if t := now(); t.Sub(last) >= progressInterval {
			last = t
			p.printf("%s", line)
		}
	}
}
