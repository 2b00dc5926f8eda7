// Package hedge tries several ways to one thing, without waiting long for any.
package hedge

import (
	"context"
	"sync"
	"time"
)

// Try is one way. It must return once ctx ends. It may call next to let the next way join in at once, and go on itself.
type Try[W, T any] func(ctx context.Context, way W, next func()) (T, error)

// First returns the first result. Each way joins in when the one before has failed, or has taken longer than patience.
// Later results go to discard. If there is none, it returns the errors in the order of their coming.
// There must be a way. No goroutine outlives it.
func First[W, T any](ctx context.Context, ways []W, patience time.Duration, try Try[W, T], discard func(T)) (first T, failures []error) {
	type result struct {
		value T
		err   error
	}
	var tries sync.WaitGroup
	defer tries.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, over := make(chan result), make(chan struct{})
	defer close(over)

	for started := 0; len(failures) < len(ways); {
		var slow <-chan time.Time
		var passed chan struct{}
		if started < len(ways) {
			way, pass := ways[started], make(chan struct{})
			started, slow, passed = started+1, time.After(patience), pass
			tries.Go(func() {
				value, err := try(ctx, way, sync.OnceFunc(func() { close(pass) }))
				select {
				case results <- result{value, err}:
				case <-over:
					if err == nil {
						discard(value)
					}
				}
			})
		}
		select {
		case <-slow:
		case <-passed:
		case r := <-results:
			if r.err == nil {
				return r.value, nil
			}
			failures = append(failures, r.err)
		}
	}
	return first, failures
}
