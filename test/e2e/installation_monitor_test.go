//go:build e2e && linux

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/pause"
)

// attemptTimeout is how long a client waits before it counts an attempt as failed.
const attemptTimeout = 5 * time.Second

type attempt struct {
	began, ended time.Time
	err          error
}

// monitor sends requests at a fixed interval, whether or not the last one has finished, so that a hung request cannot
// hide a recovery.
type monitor struct {
	name string

	mu       sync.Mutex
	attempts []attempt // in order of start time
}

func startMonitor(t *testing.T, name string, every time.Duration, request func(context.Context) error) *monitor {
	v := &monitor{name: name}
	var running sync.WaitGroup
	running.Go(func() {
		for n := 0; pause.For(t.Context(), every); n++ {
			v.mu.Lock()
			v.attempts = append(v.attempts, attempt{began: time.Now()})
			v.mu.Unlock()
			running.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), attemptTimeout)
				defer cancel()
				err := request(ctx)
				v.mu.Lock()
				defer v.mu.Unlock()
				v.attempts[n].ended = time.Now()
				v.attempts[n].err = err
			})
		}
	})
	t.Cleanup(running.Wait)
	return v
}

// recovery describes a failure as a monitor observed it.
type recovery struct {
	// after is the time from the first failed attempt until the first response after the last failure. If no attempt
	// failed, it is the longest response time.
	after  time.Duration
	failed int
	last   error
}

// recoverySince evaluates the attempts from a moment on. It returns an error until they have all succeeded for a while.
func (v *monitor) recoverySince(moment time.Time) (r recovery, err error) {
	const steady = 5 * time.Second
	v.mu.Lock()
	defer v.mu.Unlock()
	var firstFailure, first, latest time.Time
	for _, a := range v.attempts {
		if a.began.Before(moment) {
			continue
		}
		if a.ended.IsZero() {
			break
		}
		r.after = max(r.after, a.ended.Sub(a.began))
		if a.err != nil {
			firstFailure = cmp.Or(firstFailure, a.began)
			first = time.Time{}
			r.failed++
			r.last = a.err
		} else {
			latest = a.began
			if first.IsZero() || a.ended.Before(first) {
				first = a.ended
			}
		}
	}
	if first.IsZero() || latest.Sub(first) < steady {
		return r, fmt.Errorf("%s does not respond steadily; %d attempts failed, the last with: %w", v.name, r.failed, r.last)
	}
	if r.failed > 0 {
		r.after = first.Sub(firstFailure)
	}
	return r, nil
}
