// Package apiproxy stands in for the management API where that is a host cluster's, which knows none of wetdock's people.
//
// A request passes three checks, each of which would keep it from the rest of the host cluster. One of wetdock's roles
// must cover it. The host cluster must allow it to the caller. And it goes on under the role's fixed identity.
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

// Proxy carries requests to the host cluster, for the person in each one's context.
type Proxy struct {
	host      *url.URL
	transport http.RoundTripper // as the service
	api       client.Client     // as the service, with no cache
	audit     func(userapi.AuditEntry)
}

// New takes the service's own way to the host cluster. record hears of changes, of Secrets that are read, and of refusals.
func New(host *rest.Config, record func(userapi.AuditEntry)) (*Proxy, error) {
	host = rest.CopyConfig(host)
	host.QPS = -1 // Each request needs a review. The host cluster's own fairness limits them.
	base, _, errURL := rest.DefaultServerUrlFor(host)
	way, errWay := rest.TransportFor(host)
	api, errAPI := client.New(host, client.Options{})
	if err := cmp.Or(errURL, errWay, errAPI); err != nil {
		return nil, fmt.Errorf("use the host cluster's configuration: %w", err)
	}
	return &Proxy{host: base, transport: way, api: api, audit: record}, nil
}

// Config is for clients in this process. They act as the person in each call's context, and never as the service.
func (p *Proxy) Config(userAgent string) *rest.Config {
	return &rest.Config{Host: "https://" + wire.ServiceName, Transport: p, UserAgent: userAgent, QPS: -1, WarningHandlerWithContext: rest.NoWarnings{}}
}

// RoundTrip implements http.RoundTripper. A refusal is an answer, in the form that an API server gives it.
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
		err = refusal(http.StatusForbidden, "a service that runs on Kubernetes lets nobody act as another; leave out --as")
	case !isAction:
		resp, err = p.discover(r)
	case a.asksAboutSelf():
		resp, err = p.answerAboutSelf(r, who, a)
	default:
		resp, err = p.act(r, who, &a)
	}
	if err != nil {
		resp = answerFailure(r, err)
	}
	if isAction && !a.asksAboutSelf() {
		p.note(r, who, a, began, resp.StatusCode)
	}
	if err != nil && r.Context().Err() != nil {
		return nil, r.Context().Err()
	}
	return resp, nil
}

// act also fills in the name of what is created, for the audit log.
func (p *Proxy) act(r *http.Request, who users.Person, a *action) (*http.Response, error) {
	role, err := p.authorize(r.Context(), who, *a)
	if err != nil {
		return nil, err
	}
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	out := p.outgoing(r)
	if body, err = p.confine(out, *a, body); err != nil {
		return nil, err
	}
	if a.Verb == "create" && a.Name == "" {
		if object, err := objectIn(out, body); err == nil {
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

// outgoing has no body yet. It is built anew, so that it holds no credentials, no upgrade, and nothing that was not read here.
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

func (p *Proxy) send(way http.RoundTripper, out *http.Request) (*http.Response, error) {
	resp, err := way.RoundTrip(out)
	if err == nil && resp.StatusCode == http.StatusUnauthorized { // The caller would take it to be about their own.
		resp.Body.Close()
		return nil, errors.New("the host cluster does not accept the service's credentials")
	}
	return resp, err
}

// answerFailure keeps the host cluster's addresses and names from the caller.
func answerFailure(r *http.Request, err error) *http.Response {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return answerStatus(apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the limit is %d MiB", maxBody>>20)))
	}
	if refused, ok := err.(*apierrors.StatusError); ok { //nolint:errorlint // One that is wrapped was the answer to the service.
		return answerStatus(refused)
	}
	if r.Context().Err() == nil {
		slog.Warn("cannot pass a request on to the host cluster", "method", r.Method, "path", audit.Clip(r.URL.Path), "error", err)
	}
	return answerStatus(apierrors.NewServiceUnavailable("the service cannot use its host cluster just now; try again, and see wetdock service logs for the cause"))
}
