// Package fake stands in for all that surrounds the service's controllers: the clock, the control planes' processes,
// machines with their agents, and the host's network. The API servers and etcds behind them are the real binaries.
package fake

import (
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Clock keeps pace with real time, in which API servers stamp objects, and can jump ahead of it.
type Clock struct {
	*clocktesting.FakeClock

	mu    sync.Mutex
	ahead time.Duration
}

// NewClock returns a clock that runs until the test ends.
func NewClock(t testing.TB) *Clock {
	c := &Clock{FakeClock: clocktesting.NewFakeClock(time.Now())}
	go wait.Until(func() { c.Advance(0) }, 10*time.Millisecond, t.Context().Done())
	return c
}

// Advance jumps ahead, and fires the timers that become due.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead += d
	c.SetTime(time.Now().Add(c.ahead))
}

// NewQueue returns a controller's queue whose delays pass by this clock.
func (c *Clock) NewQueue(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{Clock: c})
}
