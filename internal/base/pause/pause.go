// Package pause sleeps in a way that a context can cancel.
package pause

import (
	"context"
	"time"
)

// For sleeps for d. It returns false if ctx is cancelled first.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// OrWake is like For, but also returns on a signal from wakeUp. It returns false once ctx is cancelled.
func OrWake(ctx context.Context, d time.Duration, wakeUp <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wakeUp:
	}
	return ctx.Err() == nil
}
