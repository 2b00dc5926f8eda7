package management

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// work knows what is being made at this moment, and for whom.
type work struct {
	mu      sync.Mutex
	running map[*job]bool
}

type job struct {
	ids    []string
	cancel context.CancelFunc
}

// Work notes that things may be made for these clusters and machines until done is called. Its context ends on Interrupt.
func (w *work) Work(ctx context.Context, ids ...string) (_ context.Context, done func()) {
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

// Interrupt ends the work for an id, so that its deletion need not wait for a probe or a webhook.
func (w *work) Interrupt(id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for j := range w.running {
		if slices.Contains(j.ids, id) {
			j.cancel()
		}
	}
}

// Overtaken tells that work failed only because its record has changed since, of which an event is on the way.
func Overtaken(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, context.Canceled)
}

// Busy lists the ids that are being worked for.
func (w *work) Busy() (ids []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for j := range w.running {
		ids = append(ids, j.ids...)
	}
	return ids
}
