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

// attemptLimit is how long a client waits before it counts an attempt as failed.
const attemptLimit = 5 * time.Second

type attempt struct {
	began, ended time.Time
	err          error
}

// vigil asks at a steady pace, whether or not the last attempt has ended, so that one that hangs hides no recovery.
type vigil struct {
	name string

	mu       sync.Mutex
	attempts []attempt // by beginning
}

func keepVigil(t *testing.T, name string, every time.Duration, ask func(context.Context) error) *vigil {
	v := &vigil{name: name}
	var running sync.WaitGroup
	running.Go(func() {
		for n := 0; pause.For(t.Context(), every); n++ {
			v.mu.Lock()
			v.attempts = append(v.attempts, attempt{began: time.Now()})
			v.mu.Unlock()
			running.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), attemptLimit)
				defer cancel()
				err := ask(ctx)
				v.mu.Lock()
				defer v.mu.Unlock()
				v.attempts[n].ended, v.attempts[n].err = time.Now(), err
			})
		}
	})
	t.Cleanup(running.Wait)
	return v
}

// recovery is how a vigil saw a failure.
type recovery struct {
	// after runs from the first attempt that failed until the first answer after the last. If none failed, it is the longest wait.
	after  time.Duration
	failed int
	last   error
}

// since judges the attempts from a moment on. It is an error until they have all succeeded for a while.
func (v *vigil) since(moment time.Time) (r recovery, err error) {
	const steady = 5 * time.Second
	v.mu.Lock()
	defer v.mu.Unlock()
	var broke, first, latest time.Time
	for _, a := range v.attempts {
		if a.began.Before(moment) {
			continue
		}
		if a.ended.IsZero() {
			break
		}
		r.after = max(r.after, a.ended.Sub(a.began))
		if a.err != nil {
			broke = cmp.Or(broke, a.began)
			first, r.failed, r.last = time.Time{}, r.failed+1, a.err
		} else if latest = a.began; first.IsZero() || a.ended.Before(first) {
			first = a.ended
		}
	}
	if first.IsZero() || latest.Sub(first) < steady {
		return r, fmt.Errorf("%s does not answer steadily; %d attempts failed, the last with: %w", v.name, r.failed, r.last)
	}
	if r.failed > 0 {
		r.after = first.Sub(broke)
	}
	return r, nil
}
