// Package fairqueue keeps one cluster from occupying all of a controller's workers.
package fairqueue

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Workers lets the requests of one owner occupy at most limit of a controller's workers. Further requests are requeued,
// so a cluster whose API server stalls every reconciliation does not delay other clusters.
func Workers(limit int, owner func(reconcile.Request) string, next reconcile.Reconciler) reconcile.Reconciler {
	var mu sync.Mutex
	busy := map[string]int{}
	add := func(key string, n int) int {
		mu.Lock()
		defer mu.Unlock()
		busy[key] += n
		if busy[key] == 0 {
			delete(busy, key)
		}
		return busy[key]
	}
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
		key := owner(req)
		defer add(key, -1)
		if add(key, 1) > limit {
			return reconcile.Result{RequeueAfter: wait.Jitter(100*time.Millisecond, 3)}, nil
		}
		return next.Reconcile(ctx, req)
	})
}
