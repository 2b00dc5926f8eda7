package auditlogs

import (
	"context"
	"io"
	"net/http"
	"strconv"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (h *handlers) serviceAudit(w http.ResponseWriter, r *http.Request) error {
	return readAudit(w, r, audit.Query{}, h.Audit.Copy, h.Platform.Audit)
}

func (h *handlers) projectAudit(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	return readAudit(w, r, audit.Query{Project: p.Name, Since: p.CreationTimestamp.Time}, h.Audit.Copy, h.Platform.Audit)
}

func (h *handlers) clusterAudit(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	return readAudit(w, r, audit.Query{}, func(ctx context.Context, w io.Writer) error { return h.Runner.Audit(ctx, w, c.Status.ID) })
}

// auditReaders is a semaphore that keeps readers of audit logs from using all of the service's CPUs.
var auditReaders = make(chan struct{}, 2)

func readAudit(w http.ResponseWriter, r *http.Request, q audit.Query, sources ...audit.Source) (err error) {
	query := r.URL.Query()
	q.Routine = query.Get("routine") == "true"
	q.User = query.Get("user")
	q.Lines = userapi.DefaultAuditLines
	if query.Has("lines") {
		q.Lines, err = strconv.Atoi(query.Get("lines"))
		if err != nil || q.Lines < 1 || q.Lines > userapi.MaxAuditLines {
			return httpapi.Errorf(http.StatusBadRequest, "--lines must be from 1 to %d", userapi.MaxAuditLines)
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
	return httpapi.Reply(w, userapi.AuditLog{Items: entries})
}
