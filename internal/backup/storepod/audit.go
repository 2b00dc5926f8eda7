package storepod

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	// maxWaiting bounds the entries that are held while the store is down.
	maxWaiting = 10_000
	// addTime is how long a request may be held up for its entry.
	addTime = time.Second
)

// auditLog writes each entry to the store. One that the store does not take goes to the service's own log at once,
// and is also held for the store's return.
type auditLog struct {
	client   *Client
	flushing sync.Mutex

	mu      sync.Mutex
	waiting []userapi.AuditEntry
	missed  int // entries for which there was no room
}

func (l *auditLog) Add(e userapi.AuditEntry) {
	l.mu.Lock()
	down := len(l.waiting) > 0
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), addTime)
	defer cancel()
	if !down && l.client.call(ctx, routeAddAudit, []userapi.AuditEntry{e}, nil) == nil {
		return
	}
	slog.Warn("an audit entry is not in the store yet", "entry", fmt.Sprintf("%+v", e))
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) < maxWaiting {
		l.waiting = append(l.waiting, e)
	} else {
		l.missed++
	}
}

// flush sends what has waited. If an answer is lost, an entry is there twice.
func (l *auditLog) flush(ctx context.Context) error {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	batch, missed := slices.Clone(l.waiting), l.missed
	l.mu.Unlock()
	count := len(batch)
	if missed > 0 {
		batch = append(batch, userapi.AuditEntry{
			Time: time.Now().UTC(), User: wire.ServiceUser, Verb: "omit", Resource: "audit", Code: http.StatusInsufficientStorage,
			Detail: fmt.Sprintf("%d entries from while the store was down are only in the service's log", missed),
		})
	}
	if len(batch) == 0 {
		return nil
	}
	if err := l.client.call(ctx, routeAddAudit, batch, nil); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting, l.missed = slices.Clone(l.waiting[count:]), l.missed-missed
	return nil
}

// Copy fails while the store is down, so that part of the log is never taken for all of it.
func (l *auditLog) Copy(ctx context.Context, w io.Writer) error {
	if err := l.flush(ctx); err != nil {
		return err
	}
	log, _, err := l.client.open(ctx, routeReadAudit)
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(w, log)
	return err
}
