package cluster

import (
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/lru"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// rests keeps costly looks at a cluster from coming with every pass. Forgetting one only brings it sooner.
type rests struct {
	once sync.Once
	last *lru.Cache
}

func restKey(c *v1.Cluster, purpose []any) string { return fmt.Sprint(c.Status.ID, purpose) }

func (r *rests) cache() *lru.Cache {
	r.once.Do(func() { r.last = lru.New(4096) })
	return r.last
}

// rested tells whether so long has passed since it last said yes.
func (r *Reconciler) rested(c *v1.Cluster, length time.Duration, purpose ...any) bool {
	if last, ok := r.cache().Get(restKey(c, purpose)); ok && r.Clock.Since(last.(time.Time)) < length {
		return false
	}
	r.cache().Add(restKey(c, purpose), r.Clock.Now())
	return true
}

func (r *rests) unrest(c *v1.Cluster, purpose ...any) { r.cache().Remove(restKey(c, purpose)) }
