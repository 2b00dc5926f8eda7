package endpoint

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

type noteKey struct{}

// noteOf is the request's entry in the audit log, for its guard and handler to fill in. One without a verb is dropped.
func noteOf(r *http.Request) *userapi.AuditEntry {
	if note, ok := r.Context().Value(noteKey{}).(*userapi.AuditEntry); ok {
		return note
	}
	return &userapi.AuditEntry{}
}

// audited records what people change, who reads keys, and whatever they are forbidden. Machines' requests get no verb.
func (s *Server) audited(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		e := &userapi.AuditEntry{Time: time.Now().UTC(), Code: http.StatusOK}
		err := next(w, r.WithContext(context.WithValue(r.Context(), noteKey{}, e)))
		if refusal, ok := errors.AsType[*rpc.Error](err); ok {
			e.Code = refusal.Status
		} else if err != nil {
			e.Code = http.StatusInternalServerError
		}
		if e.Verb != "" && (r.Method != http.MethodGet || e.Code == http.StatusForbidden || r.Pattern == userapi.RouteBackupKeys) {
			e.From, _, _ = net.SplitHostPort(r.RemoteAddr)
			e.User, e.Namespace, e.Name, e.Detail = audit.Clip(e.User), audit.Clip(e.Namespace), audit.Clip(e.Name), audit.Clip(e.Detail)
			s.Audit.Add(*e)
		}
		return err
	}
}

func (s *Server) wholeAudit(w http.ResponseWriter, r *http.Request) error {
	return readAudit(w, r, audit.Query{}, s.Audit.Copy, s.Base.Audit)
}

func (s *Server) projectAudit(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	return readAudit(w, r, audit.Query{Project: p.Name, Since: p.CreationTimestamp.Time}, s.Audit.Copy, s.Base.Audit)
}

func (s *Server) clusterAudit(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	return readAudit(w, r, audit.Query{}, func(ctx context.Context, w io.Writer) error { return s.Runner.Audit(ctx, w, c.Status.ID) })
}

// auditReaders keeps those who read logs from taking all of the service's processors.
var auditReaders = make(chan struct{}, 2)

func readAudit(w http.ResponseWriter, r *http.Request, q audit.Query, sources ...audit.Source) (err error) {
	query := r.URL.Query()
	q.Routine = query.Get("routine") == "true"
	if q.User, q.Lines = query.Get("user"), userapi.DefaultAuditLines; query.Has("lines") {
		if q.Lines, err = strconv.Atoi(query.Get("lines")); err != nil || q.Lines < 1 || q.Lines > userapi.MaxAuditLines {
			return refuse(http.StatusBadRequest, "--lines must be from 1 to %d", userapi.MaxAuditLines)
		}
	}
	select {
	case auditReaders <- struct{}{}:
	case <-r.Context().Done():
		return r.Context().Err()
	}
	entries, err := audit.Read(r.Context(), q, sources...)
	<-auditReaders
	if err != nil {
		return err
	}
	return reply(w, userapi.AuditLog{Items: entries})
}
