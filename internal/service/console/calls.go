//go:build linux

package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Impersonate turns the service's configuration into one that acts as the person in each call's context, and never as the service.
func Impersonate(service *rest.Config) *rest.Config {
	config := rest.CopyConfig(service)
	config.UserAgent, config.QPS, config.WarningHandlerWithContext = "wetdock-console", -1, rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			who, _ := users.From(r.Context())
			if who.Name == "" {
				return nil, errors.New("nobody is signed in")
			}
			return transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: who.Name, Groups: who.Groups}, next).RoundTrip(r)
		})
	})
	return config
}

// answer collects what the endpoint writes.
type answer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *answer) Header() http.Header    { return a.header }
func (a *answer) WriteHeader(status int) { a.status = status }
func (a *answer) Flush()                 {}

// ask calls one of wire's routes in this process, as the person.
func (v *visit) ask(route string, query url.Values, body any, args ...string) (io.ReadCloser, error) {
	req, err := rpc.NewRequest(v.ctx, "https://"+wire.ServiceName, route, body, args...)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery, req.RemoteAddr = query.Encode(), v.r.RemoteAddr
	return rpc.Open(&http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		a := &answer{header: http.Header{}, status: http.StatusOK}
		v.console.Endpoint.ServeHTTP(a, r)
		return &http.Response{StatusCode: a.status, Status: http.StatusText(a.status), Header: a.header, Body: io.NopCloser(a)}, nil
	})}, req)
}

// call is ask for an answer in JSON.
func (v *visit) call(route string, body, result any, args ...string) error {
	answer, err := v.ask(route, nil, body, args...)
	if err != nil {
		return err
	}
	defer answer.Close()
	return json.NewDecoder(answer).Decode(result)
}

// check has the service check a spec against its host, and returns what data it would destroy, if any.
func (v *visit) check(c *v1.Cluster) (verdict userapi.CheckEvent, err error) {
	answer, err := v.ask(userapi.RouteCheck, nil, c, v.Project)
	if err != nil {
		return verdict, err
	}
	defer answer.Close()
	for events := json.NewDecoder(answer); ; {
		var event userapi.CheckEvent
		switch err := events.Decode(&event); {
		case err != nil:
			return verdict, err
		case event.Error != "":
			return verdict, refuse(http.StatusUnprocessableEntity, event.Error)
		case event.Version != "":
			return event, nil
		}
	}
}
