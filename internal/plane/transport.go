package plane

import (
	"net/http"
	"sync/atomic"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
)

// Transport sends requests to an API server with the Access that it was last given. An API server checks the certificate on
// each request, so a renewed certificate needs new connections. Watches stay on the old connections until they end.
type Transport struct {
	current atomic.Pointer[accessTransport]
}

type accessTransport struct {
	access    Access
	transport *http.Transport
}

// Use sets the Access. It must be called before the first request, and calls must not overlap.
func (t *Transport) Use(access Access) error {
	old := t.current.Load()
	if old != nil && old.access == access {
		return nil
	}
	config, err := rest.TLSConfigFor(access.REST())
	if err != nil {
		return err
	}
	t.current.Store(&accessTransport{access, utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: config})})
	if old != nil {
		old.transport.CloseIdleConnections()
	}
	return nil
}

// Access returns the Access in use.
func (t *Transport) Access() Access { return t.current.Load().access }

// REST configures a client that follows each change of Access. It cannot upgrade a connection, as exec must.
func (t *Transport) REST() *rest.Config {
	config := t.Access().REST()
	config.TLSClientConfig, config.Transport = rest.TLSClientConfig{}, t
	return config
}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.current.Load().transport.RoundTrip(req)
}

// CloseIdleConnections should be called when the API server is no longer needed.
func (t *Transport) CloseIdleConnections() { t.current.Load().transport.CloseIdleConnections() }
