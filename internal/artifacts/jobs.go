package artifacts

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

// resultTTL is how long a failure, or a result that may change, is cached before the sources are asked again.
const resultTTL = 30 * time.Second

// forever is the TTL of a result that cannot change.
const forever time.Duration = 0

// job outlives callers that stop waiting, so a reconciler need not block during a download.
type job struct {
	done chan struct{}
	line atomic.Value // the last line of progress

	// These are set before done is closed.
	value   any
	err     error
	expires time.Time // zero for a value that never expires
}

func (j *job) finished() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// FetchingError is returned to a caller that stops waiting before the binaries are available.
type FetchingError struct{ Line string }

func (e *FetchingError) Error() string { return e.Line }

// await returns the result of the job with this key, and starts the job if needed. A caller that shows progress has a
// user waiting, so a cached failure is retried for it.
func await[T any](
	ctx context.Context, s *Manager, key string, ttl time.Duration, progress binaries.Progress,
	work func(context.Context, binaries.Progress) (T, error),
) (T, error) {
	j := s.start(key, ttl, progress != nil, func(ctx context.Context, p binaries.Progress) (any, error) { return work(ctx, p) })
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for shown := ""; !j.finished(); {
		select {
		case <-j.done:
		case <-ctx.Done():
			return *new(T), &FetchingError{Line: cmp.Or(shown, "looking for binaries")}
		case <-tick.C:
			if line, _ := j.line.Load().(string); line != shown {
				shown = line
				if progress != nil {
					progress(line)
				}
			}
		}
	}
	return j.value.(T), j.err
}

func (s *Manager) start(key string, ttl time.Duration, retry bool, work func(context.Context, binaries.Progress) (any, error)) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[key]; j != nil && (!j.finished() || j.expires.IsZero() || (time.Now().Before(j.expires) && !retry)) {
		return j
	}
	j := &job{done: make(chan struct{})}
	s.jobs[key] = j
	s.wg.Go(func() {
		defer close(j.done)
		j.value, j.err = work(s.ctx, func(line string) { j.line.Store(line) })
		if j.err != nil {
			ttl = resultTTL
		}
		if ttl != forever {
			j.expires = time.Now().Add(ttl)
		}
	})
	return j
}
