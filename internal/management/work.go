package management

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// workTracker tracks the clusters and machines for which resources are being created right now.
type workTracker struct {
	mu      sync.Mutex
	running map[*job]bool
}

type job struct {
	ids    []string
	cancel context.CancelFunc
}

// TrackWork notes that resources may be created for these clusters and machines until done is called.
// Interrupt cancels the returned context.
func (w *workTracker) TrackWork(ctx context.Context, ids ...string) (_ context.Context, done func()) {
	j := &job{ids: ids}
	ctx, j.cancel = context.WithCancel(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.running == nil {
		w.running = map[*job]bool{}
	}
	w.running[j] = true
	return ctx, func() {
		j.cancel()
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.running, j)
	}
}

// Interrupt cancels the work for an ID, so that a deletion need not wait for a probe or a webhook.
func (w *workTracker) Interrupt(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for j := range w.running {
		if slices.Contains(j.ids, id) {
			j.cancel()
		}
	}
}

// IsStale reports whether work failed only because its object has changed in the meantime. A watch event for that change will follow.
func IsStale(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsNotFound(err) {
		details := status.Status().Details // No event follows when something is missing inside a cluster.
		return details != nil && details.Group == v1.GroupVersion.Group
	}
	return apierrors.IsConflict(err) || errors.Is(err, context.Canceled)
}

// Busy lists the IDs that have work in progress.
func (w *workTracker) Busy() (ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for j := range w.running {
		ids = append(ids, j.ids...)
	}
	return ids
}
