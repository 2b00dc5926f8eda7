package binaries

import (
	"fmt"
	"time"
)

// progressInterval is the least time between two lines about one piece of work.
const progressInterval = 2 * time.Second

// Progress takes lines for a person, such as "downloading kubelet 1.34.3: 40%". It may be nil.
// One call of this package never calls it from two goroutines at once.
type Progress func(line string)

func (p Progress) say(format string, args ...any) {
	if p != nil {
		p(fmt.Sprintf(format, args...))
	}
}

// throttled passes a line on only if progressInterval has gone by since the last one, or since now.
func (p Progress) throttled(now func() time.Time) Progress {
	last := now()
	return func(line string) {
		if t := now(); t.Sub(last) >= progressInterval {
			last = t
			p.say("%s", line)
		}
	}
}
