package artifacts

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

// memory is how long a failure, or an answer that may change, stands in for asking the sources again.
const memory = 30 * time.Second

// forever is the life of an answer that cannot change.
const forever time.Duration = 0

// job outlives callers that stop waiting, so a reconciler need not sit out a download.
type job struct {
	done chan struct{}
	line atomic.Value // the last line of progress

	// These are set before done is closed.
	value   any
	err     error
	expires time.Time // zero for a value that lasts
}

func (j *job) ended() bool {
	select {
	case <-j.done:
		return true
	default:
		return false
	}
}

// FetchingError is what a caller gets that stops waiting before the programs are there.
type FetchingError struct{ Line string }

func (e *FetchingError) Error() string { return e.Line }

// await returns the result of the job with this key, which it starts if need be.
// A caller that shows progress has a person waiting, who gets a fresh try after a failure.
func await[T any](ctx context.Context, s *Supply, key string, life time.Duration, progress binaries.Progress, work func(context.Context, binaries.Progress) (T, error)) (T, error) {
	j := s.start(key, life, progress != nil, func(ctx context.Context, p binaries.Progress) (any, error) { return work(ctx, p) })
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for shown := ""; !j.ended(); {
		select {
		case <-j.done:
		case <-ctx.Done():
			return *new(T), &FetchingError{Line: cmp.Or(shown, "looking for programs")}
		case <-tick.C:
			if line, _ := j.line.Load().(string); line != shown {
				if shown = line; progress != nil {
					progress(line)
				}
			}
		}
	}
	return j.value.(T), j.err
}

func (s *Supply) start(key string, life time.Duration, retry bool, work func(context.Context, binaries.Progress) (any, error)) *job {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.jobs[key]; j != nil && (!j.ended() || j.expires.IsZero() || (time.Now().Before(j.expires) && !retry)) {
		return j
	}
	j := &job{done: make(chan struct{})}
	s.jobs[key] = j
	s.wg.Go(func() {
		defer close(j.done)
		if j.value, j.err = work(s.ctx, func(line string) { j.line.Store(line) }); j.err != nil {
			life = memory
		}
		if life != forever {
			j.expires = time.Now().Add(life)
		}
	})
	return j
}
