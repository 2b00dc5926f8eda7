// Package pause waits for a time, or for a context to end.
package pause

import (
	"context"
	"time"
)

// For tells whether ctx outlasted d.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// OrWake also ends at a wake-up. It returns false once ctx has ended.
func OrWake(ctx context.Context, d time.Duration, wakeUp <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wakeUp:
	}
	return ctx.Err() == nil
}
