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
	// stallTime is how long a store may make no progress while a deletion or a down waits for it.
	stallTime = 10 * time.Second
	// defaultStallTime is longer, since there is no other store to fall back on.
	defaultStallTime = 30 * time.Second
	// slowTime is how long a chosen store may take in all, before the default one is used in its place.
	slowTime = 20 * time.Minute
	// stallMemory is how long a store that has stalled is not called again, so that many deletions wait only once.
	stallMemory = 30 * time.Second
)

var errStalled = fmt.Errorf("the store is unreachable: it has made no progress for %v or more, or has taken over %v", stallTime, slowTime)

// stalls tracks the calls to stores that somebody waits for. Its zero value is ready.
type stalls struct {
	mu sync.Mutex
	// abandoned counts, by store, the calls that were given up and still hang, or have only just returned.
	abandoned map[string]int
	progress  time.Time
}

func (s *stalls) noteProgress() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progress = time.Now()
}

func (s *stalls) lastProgress() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress
}

func (s *stalls) addAbandoned(storeID string, change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.abandoned == nil {
		s.abandoned = map[string]int{}
	}
	s.abandoned[storeID] += change
}

func (s *stalls) isStalled(storeID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.abandoned[storeID] > 0
}

// awaited reports whether a cluster's deletion, a project's deletion or a down waits for the work on a backup.
func (k *Keeper) awaited(b *v1.Backup) bool {
	return k.stopping || IsLast(b) || b.DeletionTimestamp != nil && b.Status.Expires != nil
}

// callStore runs a call to a backup's store. If the backup is awaited, it gives the call up once that makes no progress.
// A system call on a dead mount cannot be interrupted, so call may outlive callStore, and must use only variables of its own.
func callStore[T any](ctx context.Context, k *Keeper, b *v1.Backup, call func(context.Context) (T, error)) (none T, _ error) {
	id, patience := b.Status.Store, stallTime
	switch {
	case !k.awaited(b):
		return call(ctx)
	case id == defaultStoreID:
		patience = defaultStallTime
	case k.stalls.isStalled(id):
		return none, errStalled
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	began := time.Now()
	ctx, cancel := context.WithCancel(store.WithProgress(ctx, func() {
		if id == defaultStoreID || time.Since(began) < slowTime {
			timer.Reset(patience)
		}
		k.stalls.noteProgress()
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
	k.stalls.addAbandoned(id, 1)
	go func() {
		<-done
		time.AfterFunc(stallMemory, func() { k.stalls.addAbandoned(id, -1) })
	}()
	return none, errStalled
}

// runOnStore is callStore for a call without a result.
func (k *Keeper) runOnStore(ctx context.Context, b *v1.Backup, call func(context.Context) error) error {
	_, err := callStore(ctx, k, b, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	return err
}
