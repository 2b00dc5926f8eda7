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

// Impersonate returns a copy of the service's configuration that acts as the user in each call's context, and never as the service.
func Impersonate(service *rest.Config) *rest.Config {
	config := rest.CopyConfig(service)
	config.UserAgent, config.QPS, config.WarningHandlerWithContext = "wetdock-console", -1, rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			who, _ := users.From(r.Context())
			if who.Name == "" {
				return nil, errors.New("nobody is signed in")
			}
			as := transport.ImpersonationConfig{UserName: who.Name, Groups: who.Groups}
			return transport.NewImpersonatingRoundTripper(as, next).RoundTrip(r)
		})
	})
	return config
}

// responseBuffer collects what the endpoint writes.
type responseBuffer struct {
	bytes.Buffer
	header http.Header
	status int
}

func (a *responseBuffer) Header() http.Header    { return a.header }
func (a *responseBuffer) WriteHeader(status int) { a.status = status }
func (a *responseBuffer) Flush()                 {}

// callStream calls one of the endpoint's routes in this process, as the user.
func (v *pageView) callStream(route string, query url.Values, body any, args ...string) (io.ReadCloser, error) {
	req, err := rpc.NewRequest(v.ctx, "https://"+wire.ServiceName, route, body, args...)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery, req.RemoteAddr = query.Encode(), v.r.RemoteAddr
	return rpc.Open(&http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		a := &responseBuffer{header: http.Header{}, status: http.StatusOK}
		v.console.Endpoint.ServeHTTP(a, r)
		return &http.Response{StatusCode: a.status, Status: http.StatusText(a.status), Header: a.header, Body: io.NopCloser(a)}, nil
	})}, req)
}

// call is like callStream, but decodes a JSON response.
func (v *pageView) call(route string, body, result any, args ...string) error {
	response, err := v.callStream(route, nil, body, args...)
	if err != nil {
		return err
	}
	defer response.Close()
	return json.NewDecoder(response).Decode(result)
}

// check has the service validate a spec against its host, and returns which data the spec would destroy, if any.
func (v *pageView) check(c *v1.Cluster) (result userapi.CheckEvent, err error) {
	response, err := v.callStream(userapi.RouteCheck, nil, c, v.Project)
	if err != nil {
		return result, err
	}
	defer response.Close()
	for events := json.NewDecoder(response); ; {
		var event userapi.CheckEvent
		switch err := events.Decode(&event); {
		case err != nil:
			return result, err
		case event.Error != "":
			return result, refuse(http.StatusUnprocessableEntity, event.Error)
		case event.Version != "":
			return event, nil
		}
	}
}
