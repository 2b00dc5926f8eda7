package operation

import (
	"fmt"
	"time"

	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// throttle keeps expensive checks of a cluster from running in every reconciliation. An evicted entry only makes a check run sooner.
type throttle struct {
	clock clock.PassiveClock
	last  *lru.Cache
}

func newThrottle(c clock.PassiveClock) throttle { return throttle{c, lru.New(4096)} }

func throttleKey(c *v1.Cluster, purpose []any) string { return fmt.Sprint(c.Status.ID, purpose) }

// allow reports whether interval has passed since it last returned true.
func (t throttle) allow(c *v1.Cluster, interval time.Duration, purpose ...any) bool {
	if last, ok := t.last.Get(throttleKey(c, purpose)); ok && t.clock.Since(last.(time.Time)) < interval {
		return false
	}
	t.last.Add(throttleKey(c, purpose), t.clock.Now())
	return true
}

func (t throttle) reset(c *v1.Cluster, purpose ...any) { t.last.Remove(throttleKey(c, purpose)) }
