package httpapi

import (
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

type auditEntryKey struct{}

// AuditEntry returns the request's entry in the audit log, for its guard and handler to fill in. An entry without a verb is dropped.
func AuditEntry(r *http.Request) *userapi.AuditEntry {
	if entry, ok := r.Context().Value(auditEntryKey{}).(*userapi.AuditEntry); ok {
		return entry
	}
	return &userapi.AuditEntry{}
}

// audited logs what users change, who reads the backup keys, and every forbidden request of a
// user. Requests of machines get no verb, and so are not logged.
func audited(log audit.Sink, next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		e := &userapi.AuditEntry{Time: time.Now().UTC(), Code: http.StatusOK}
		err := next(w, r.WithContext(context.WithValue(r.Context(), auditEntryKey{}, e)))
		if refusal, ok := errors.AsType[*rpc.Error](err); ok {
			e.Code = refusal.Status
		} else if err != nil {
			e.Code = http.StatusInternalServerError
		}
		if e.Verb != "" && (r.Method != http.MethodGet || e.Code == http.StatusForbidden || r.Pattern == userapi.RouteBackupKeys) {
			e.From, _, _ = net.SplitHostPort(r.RemoteAddr)
			e.User, e.Namespace, e.Name, e.Detail = audit.Truncate(e.User), audit.Truncate(e.Namespace), audit.Truncate(e.Name), audit.Truncate(e.Detail)
			log.Add(*e)
		}
		return err
	}
}
