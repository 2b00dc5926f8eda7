// Package hedge makes hedged attempts: it tries several candidates for one result, and does not wait long for any of them.
package hedge

import (
	"context"
	"sync"
	"time"
)

// Try attempts one candidate. It must return once ctx is done. It may call next to start the next candidate at once, and keep running.
type Try[C, T any] func(ctx context.Context, candidate C, next func()) (T, error)

// First returns the first successful result. Each candidate starts when the previous one has failed, or has taken longer
// than delay. Later results go to discard. If no candidate succeeds, First returns the errors in the order in which they
// occurred. There must be at least one candidate. No goroutine outlives the call.
func First[C, T any](ctx context.Context, candidates []C, delay time.Duration, try Try[C, T], discard func(T)) (first T, failures []error) {
	type result struct {
		value T
		err   error
	}
	var tries sync.WaitGroup
	defer tries.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, done := make(chan result), make(chan struct{})
	defer close(done)

	for started := 0; len(failures) < len(candidates); {
		var slow <-chan time.Time
		var skipped chan struct{}
		if started < len(candidates) {
			candidate, skip := candidates[started], make(chan struct{})
			started++
			slow = time.After(delay)
			skipped = skip
			tries.Go(func() {
				value, err := try(ctx, candidate, sync.OnceFunc(func() { close(skip) }))
				select {
				case results <- result{value, err}:
				case <-done:
					if err == nil {
						discard(value)
					}
				}
			})
		}
		select {
		case <-slow:
		case <-skipped:
		case r := <-results:
			if r.err == nil {
				return r.value, nil
			}
			failures = append(failures, r.err)
		}
	}
	return first, failures
}
