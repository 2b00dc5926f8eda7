//go:build linux

// Package console is the service's web console. It has no rights of its own: all that it shows or does, it does as the signed-in person.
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
	maxForm = 64 << 10
	policy  = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// Console serves the pages.
type Console struct {
	// Address is the front door as others reach it.
	Address string
	Version string
	// Records is the service's own view. A page reads it only once the person has been found to have the right.
	Records *management.Records
	// API is the management API, as the person in a call's context. See Impersonate.
	API client.Client
	// Endpoint answers wire's routes, to the person in a request's context.
	Endpoint http.Handler
	// Recognise hears of each request with a good session.
	Recognise func(*http.Request)
	Sessions  *session.Store
	OIDC      *signin.OIDC
	Audit     func(userapi.AuditEntry)

	Balancers func(ctx context.Context, project, cluster string) ([]v1.LoadBalancer, error)
	Diagnosis func(clusterID string) (findings.Sight, bool)
	History   func(clusterID string) []history.Sample

	failures signin.Limiter
}

// Handler answers every route in Routes.
func (c *Console) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes() {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) { c.serve(route, w, r) })
	}
	pages := belowSessionPath(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		pages.ServeHTTP(w, r)
	})
}

func (c *Console) serve(route route, w http.ResponseWriter, r *http.Request) {
	v := &visit{console: c, w: w, r: r, ctx: r.Context(), Base: baseOf(r), Now: time.Now(), Version: c.Version}
	err := v.admit(route)
	if err == nil {
		err = route.serve(v)
	}
	if err != nil && !errors.Is(err, errAnswered) && r.Context().Err() == nil {
		v.fail(err)
	}
}

// note adds what only the console knows of to the audit log: who signs in, and what it refuses.
func (v *visit) note(e userapi.AuditEntry) {
	e.Time, e.Detail, e.Namespace, e.Name = v.Now.UTC(), "console", audit.Clip(e.Namespace), audit.Clip(e.Name)
	e.From, _, _ = net.SplitHostPort(v.r.RemoteAddr)
	v.console.Audit(e)
}

// errAnswered ends a request that has had its answer.
var errAnswered = errors.New("answered")

func refuse(status int, message string) error { return &rpc.Error{Status: status, Message: message} }

// refusalOf puts any error in terms that the person may see.
func (v *visit) refusalOf(err error) *rpc.Error {
	if refusal, ok := errors.AsType[*rpc.Error](err); ok {
		return refusal
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code < http.StatusInternalServerError {
		return &rpc.Error{Status: int(status.ErrStatus.Code), Message: withoutPreamble(status.Error())}
	}
	slog.Warn("a page of the console failed", "route", v.r.Pattern, "error", err)
	return &rpc.Error{Status: http.StatusServiceUnavailable, Message: "The service cannot answer just now. Try again in a moment; its log has the cause."}
}

func (v *visit) fail(err error) {
	refusal := v.refusalOf(err)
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
