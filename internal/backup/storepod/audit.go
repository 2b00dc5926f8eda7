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
	// maxPending limits the entries that are buffered while the store is down.
	maxPending = 10_000
	// addTimeout is how long a request may be delayed to write its entry.
	addTimeout = time.Second
)

// auditLog writes each entry to the store. An entry that the store does not accept is written to the
// service's own log at once, and is also buffered until the store is back.
type auditLog struct {
	client  *Client
	flushMu sync.Mutex

	mu      sync.Mutex
	pending []userapi.AuditEntry
	dropped int // entries that did not fit in the buffer
}

func (l *auditLog) Add(e userapi.AuditEntry) {
	l.mu.Lock()
	down := len(l.pending) > 0
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), addTimeout)
	defer cancel()
	if !down && l.client.call(ctx, routeAddAudit, []userapi.AuditEntry{e}, nil) == nil {
		return
	}
	slog.Warn("an audit entry is not in the store yet", "entry", fmt.Sprintf("%+v", e))
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) < maxPending {
		l.pending = append(l.pending, e)
	} else {
		l.dropped++
	}
}

// flush sends the buffered entries. If a response is lost, they are stored twice.
func (l *auditLog) flush(ctx context.Context) error {
	l.flushMu.Lock()
	defer l.flushMu.Unlock()
	l.mu.Lock()
	batch := slices.Clone(l.pending)
	dropped := l.dropped
	l.mu.Unlock()
	count := len(batch)
	if dropped > 0 {
		batch = append(batch, userapi.AuditEntry{
			Time: time.Now().UTC(), User: wire.ServiceUser, Verb: "omit", Resource: "audit", Code: http.StatusInsufficientStorage,
			Detail: fmt.Sprintf("%d entries from while the store was down are only in the service's log", dropped),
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
	l.pending = slices.Clone(l.pending[count:])
	l.dropped -= dropped
	return nil
}

// Copy fails while the store is down, so that a partial log is never mistaken for the whole log.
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
