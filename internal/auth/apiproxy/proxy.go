// Package apiproxy serves the management API when its objects live in a host cluster, which knows none of wetdock's users.
//
// A request must pass three checks, each of which alone would keep it away from the rest of the host
// cluster. One of wetdock's roles must cover the request, the host cluster must allow it for the
// caller, and it is forwarded under the role's fixed identity.
package apiproxy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Proxy forwards requests to the host cluster on behalf of the user in each request's context.
type Proxy struct {
	host      *url.URL
	transport http.RoundTripper // as the service
	api       client.Client     // as the service, with no cache
	audit     func(userapi.AuditEntry)
}

// New takes the service's own configuration for the host cluster. record is called for changes, reads of Secrets, and refusals.
func New(host *rest.Config, record func(userapi.AuditEntry)) (*Proxy, error) {
	host = rest.CopyConfig(host)
	host.QPS = -1 // Each request needs a review. The host cluster's API Priority and Fairness limits them.
	base, _, errURL := rest.DefaultServerUrlFor(host)
	roundTripper, errTransport := rest.TransportFor(host)
	api, errAPI := client.New(host, client.Options{})
	if err := cmp.Or(errURL, errTransport, errAPI); err != nil {
		return nil, fmt.Errorf("use the host cluster's configuration: %w", err)
	}
	return &Proxy{host: base, transport: roundTripper, api: api, audit: record}, nil
}

// Config returns the configuration for clients in this process. They act as the user in each call's context, never as the service.
func (p *Proxy) Config(userAgent string) *rest.Config {
	return &rest.Config{
		Host: "https://" + wire.ServiceName, Transport: p, UserAgent: userAgent, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{},
	}
}

// RoundTrip implements http.RoundTripper. It returns a refusal as a Status response, as an API server does.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	began := time.Now()
	who, _ := users.From(r.Context())
	a, isAction := actionOf(r.Method, r.URL)
	var resp *http.Response
	var err error
	switch {
	case who.Name == "":
		err = apierrors.NewUnauthorized("nobody is signed in")
	case r.Header.Get(transport.ImpersonateUserHeader) != "":
		err = statusError(http.StatusForbidden, "a service that runs on Kubernetes lets nobody act as another; leave out --as")
	case !isAction:
		resp, err = p.discover(r)
	case a.isSelfReview():
		resp, err = p.serveSelfReview(r, who, a)
	default:
		resp, err = p.forward(r, who, &a)
	}
	if err != nil {
		resp = errorResponse(r, err)
	}
	if isAction && !a.isSelfReview() {
		p.auditRequest(r, who, a, began, resp.StatusCode)
	}
	if err != nil && r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	return resp, nil
}

// forward also sets a.Name for a created object, for the audit log.
func (p *Proxy) forward(r *http.Request, who users.User, a *action) (*http.Response, error) {
	role, err := p.authorize(r.Context(), who, *a)
	if err != nil {
		return nil, err
	}
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	out := p.outgoing(r)
	body, err = p.confine(out, *a, body)
	if err != nil {
		return nil, err
	}
	if a.Verb == "create" && a.Name == "" {
		if object, err := decodeObject(out, body); err == nil {
			a.Name = object.GetName()
		}
	}
	if len(body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	as := rbac.Identity(role)
	return p.send(transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{
		UserName: as.Name, Groups: as.Groups, Extra: map[string][]string{rbac.CallerExtra: {url.PathEscape(who.Name)}},
	}, p.transport), out)
}

// outgoing builds the upstream request, without a body. It starts from scratch, so that the request
// carries no credentials, no upgrade, and nothing that was not checked here.
func (p *Proxy) outgoing(r *http.Request) *http.Request {
	to := *p.host
	to.Path, to.RawPath, to.RawQuery = path.Join("/", to.Path, r.URL.Path), "", r.URL.Query().Encode()
	out := &http.Request{Method: r.Method, URL: &to, Header: http.Header{}}
	for _, name := range []string{"Accept", "Content-Type", "User-Agent"} {
		if values := r.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	return out.WithContext(r.Context())
}

func (p *Proxy) send(roundTripper http.RoundTripper, out *http.Request) (*http.Response, error) {
	resp, err := roundTripper.RoundTrip(out)
	if err == nil && resp.StatusCode == http.StatusUnauthorized { // Callers would blame their own credentials.
		resp.Body.Close()
		return nil, errors.New("the host cluster does not accept the service's credentials")
	}
	return resp, err
}

// errorResponse hides the host cluster's addresses and names from the caller.
func errorResponse(r *http.Request, err error) *http.Response {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return statusResponse(apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the limit is %d MiB", maxBody>>20)))
	}
	if refused, ok := err.(*apierrors.StatusError); ok { //nolint:errorlint // A wrapped one answered the service's own request.
		return statusResponse(refused)
	}
	if r.Context().Err() == nil {
		slog.Warn("cannot forward a request to the host cluster", "method", r.Method, "path", audit.Truncate(r.URL.Path), "error", err)
	}
	return statusResponse(apierrors.NewServiceUnavailable("the service cannot use its host cluster just now; try again, and see wetdock service logs for the cause"))
}
