package backup

import (
	"context"
	"fmt"
	"sync"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/store"
)

const (
	// stallTimeout is how long a store may make no progress while a deletion or wetdock down waits for it.
	stallTimeout = 10 * time.Second
	// defaultStoreStallTimeout is longer, because there is no other store to fall back on.
	defaultStoreStallTimeout = 30 * time.Second
	// slowStoreTimeout is how long a configured store may take in total before the default store is used instead.
	slowStoreTimeout = 20 * time.Minute
	// stallCooldown is how long a store that has stalled is not called again, so that many deletions wait only once.
	stallCooldown = 30 * time.Second
)

var errStalled = fmt.Errorf("the store is unreachable: it has made no progress for %v or more, or has taken over %v", stallTimeout, slowStoreTimeout)

// stallTracker tracks the calls to stores that a deletion or wetdock down waits for. Its zero value is ready to use.
type stallTracker struct {
	mu sync.Mutex
	// abandoned counts, by store, the abandoned calls that still hang or have returned within stallCooldown.
	abandoned map[string]int
	progress  time.Time
}

func (s *stallTracker) recordProgress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress = time.Now()
}

func (s *stallTracker) lastProgress() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress
}

func (s *stallTracker) addAbandoned(storeID string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.abandoned == nil {
		s.abandoned = map[string]int{}
	}
	s.abandoned[storeID] += change
}

func (s *stallTracker) isStalled(storeID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.abandoned[storeID] > 0
}

// awaited reports whether a cluster's deletion, a project's deletion or wetdock down waits for the work on a backup.
func (m *Manager) awaited(b *v1.Backup) bool {
	return m.stopping || IsLast(b) || b.DeletionTimestamp != nil && b.Status.Expires != nil
}

// callStore runs a call to a backup's store. If the backup is awaited, callStore abandons a call that stops making progress. A system
// call on a dead mount cannot be interrupted, so call may outlive callStore, and must not share variables with the caller.
func callStore[T any](ctx context.Context, m *Manager, b *v1.Backup, call func(context.Context) (T, error)) (none T, _ error) {
	id := b.Status.Store
	timeout := stallTimeout
	switch {
	case !m.awaited(b):
		return call(ctx)
	case id == defaultStoreID:
		timeout = defaultStoreStallTimeout
	case m.stalls.isStalled(id):
		return none, errStalled
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	began := time.Now()
	ctx, cancel := context.WithCancel(store.WithProgress(ctx, func() {
		if id == defaultStoreID || time.Since(began) < slowStoreTimeout {
			timer.Reset(timeout)
		}
		m.stalls.recordProgress()
	}))
	defer cancel()
	var (
		result T
		err    error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		result, err = call(ctx)
	}()
	select {
	case <-done:
		return result, err
	case <-timer.C:
	}
	m.stalls.addAbandoned(id, 1)
	go func() {
		<-done
		time.AfterFunc(stallCooldown, func() { m.stalls.addAbandoned(id, -1) })
	}()
	return none, errStalled
}

// runOnStore is callStore for a call without a result.
func (m *Manager) runOnStore(ctx context.Context, b *v1.Backup, call func(context.Context) error) error {
	_, err := callStore(ctx, m, b, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}
