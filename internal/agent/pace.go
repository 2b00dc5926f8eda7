package agent

import (
	"log/slog"
	"math/rand/v2"
	"time"
)

// pacer spaces out a loop's tries, and logs each new kind of failure once.
type pacer struct {
	what  string
	pause time.Duration
	last  string
}

// after returns how long to rest: a growing time with jitter after a failure, and otherwise idle.
func (p *pacer) after(err error, idle time.Duration) time.Duration {
	if err == nil {
		p.pause, p.last = 0, ""
		return idle
	}
	if err.Error() != p.last {
		p.last = err.Error()
		slog.Warn("cannot "+p.what, "error", err)
	}
	p.pause = min(max(2*p.pause, 40*time.Millisecond), 3*time.Second)
	return p.pause/2 + rand.N(p.pause/2)
}
