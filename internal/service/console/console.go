//go:build linux

// Package console is the service's web console. It has no rights of its own, and does everything as the signed-in user.
package console

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/auth/session"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/cluster/findings"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/console/history"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	maxForm               = 64 << 10
	contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Console serves the pages.
type Console struct {
	// Address is the front door's advertised address.
	Address string
	Version string
	// Management has the service's own rights. A page reads from it only after the user has been authorized.
	Management *management.Client
	// API is the management API, accessed as the user in a call's context. See Impersonate.
	API client.Client
	// Endpoint serves the service's routes to the user in a request's context.
	Endpoint http.Handler
	// OnAuthenticated is called for each request with a valid session.
	OnAuthenticated func(*http.Request)
	Sessions        *session.Store
	OIDC            *signin.OIDC
	Audit           func(userapi.AuditEntry)

	Balancers func(ctx context.Context, project, cluster string) ([]v1.LoadBalancer, error)
	Diagnosis func(clusterID string) (findings.Diagnosis, bool)
	History   func(clusterID string) []history.Sample

	failures signin.Limiter
}

// Handler serves every route in Routes.
func (c *Console) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(route, w, r) })
	}
	pages := belowSessionPath(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentSecurityPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		pages.ServeHTTP(w, r)
	})
}

func (c *Console) serve(route route, w http.ResponseWriter, r *http.Request) {
	v := &pageView{console: c, w: w, r: r, ctx: r.Context(), Base: baseOf(r), Now: time.Now(), Version: c.Version}
	err := v.admit(route)
	if err == nil {
		err = route.serve(v)
	}
	if err != nil && !errors.Is(err, errHandled) && r.Context().Err() == nil {
		v.fail(err)
	}
}

// audit logs the events that only the console sees: sign-ins, and the requests that it refuses.
func (v *pageView) audit(e userapi.AuditEntry) {
	e.Time = v.Now.UTC()
	e.Detail = "console"
	e.Namespace, e.Name = audit.Truncate(e.Namespace), audit.Truncate(e.Name)
	e.From, _, _ = net.SplitHostPort(v.r.RemoteAddr)
	v.console.Audit(e)
}

// errHandled stops a request whose response has already been written.
var errHandled = errors.New("answered")

func refuse(status int, message string) error { return &rpc.Error{Status: status, Message: message} }

// userError converts any error into one that the user may see.
func (v *pageView) userError(err error) *rpc.Error {
	if refusal, ok := errors.AsType[*rpc.Error](err); ok {
		return refusal
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code < http.StatusInternalServerError {
		return &rpc.Error{Status: int(status.ErrStatus.Code), Message: withoutPreamble(status.Error())}
	}
	slog.Warn("a page of the console failed", "route", v.r.Pattern, "error", err)
	return &rpc.Error{
		Status: http.StatusServiceUnavailable, Message: "The service cannot answer just now. Try again in a moment; its log has the cause.",
	}
}

func (v *pageView) fail(err error) {
	refusal := v.userError(err)
	title, ok := map[int]string{
		http.StatusForbidden: "Not allowed", http.StatusNotFound: "Not found", http.StatusRequestEntityTooLarge: "Too large",
	}[refusal.Status]
	if !ok {
		title = "That did not work"
	}
	v.Cluster = nil
	if err := v.show(refusal.Status, "error", title, refusal.Message); err != nil {
		http.Error(v.w, refusal.Message, refusal.Status)
	}
}
