package apiproxy

import (
	"net"
	"net/http"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// auditRequest writes the audit entry that a single host's management API would write itself. It skips ordinary reads.
func (p *Proxy) auditRequest(r *http.Request, who users.User, a action, began time.Time, code int) {
	if who.Name == "" || a.isRead() && a.Resource != "secrets" && code != http.StatusForbidden {
		return
	}
	e := userapi.AuditEntry{
		Time: began.UTC(), User: audit.Truncate(who.Name), Verb: a.Verb, Code: code,
		Resource: audit.Truncate(a.fullResource()), Namespace: audit.Truncate(a.Namespace), Name: audit.Truncate(a.Name),
	}
	// A deletion reads its options from its body, if it has one, so its query is not reliable.
	if !a.isRead() && r.Method != http.MethodDelete && slices.Contains(r.URL.Query()["dryRun"], metav1.DryRunAll) {
		e.Detail = "dry run"
	}
	e.From, _, _ = net.SplitHostPort(r.RemoteAddr)
	if e.From == "" {
		e.By = wire.ServiceUser
	}
	p.audit(e)
}
