package agent

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

// backoff spaces out a loop's retries, and logs each new error once.
type backoff struct {
	action string
	// errorFile, if set, gets each new error.
	errorFile string
	delay     time.Duration
	lastErr   string
}

// next returns how long to wait: a growing delay with jitter after a failure, and otherwise idle.
func (b *backoff) next(err error, idle time.Duration) time.Duration {
	if err == nil {
		b.delay, b.lastErr = 0, ""
		return idle
	}
	if err.Error() != b.lastErr {
		b.lastErr = err.Error()
		slog.Warn("cannot "+b.action, "error", err)
		if b.errorFile != "" {
			_ = atomicfile.WriteDerived(b.errorFile, fmt.Appendf(nil, "cannot %s: %.400s", b.action, err), 0o600) // The log has it too.
		}
	}
	b.delay = min(max(2*b.delay, 40*time.Millisecond), 3*time.Second)
	return b.delay/2 + rand.N(b.delay/2)
}
