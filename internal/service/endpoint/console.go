package endpoint

import (
	"crypto/tls"
	"net/http"
	"strings"

	"github.com/wetdock/wetdock/internal/service/endpoint/accounts"
	"github.com/wetdock/wetdock/internal/wire"
)

// Console is what the endpoint serves to browsers. A client counts as a browser unless it asks for the service's own TLS name.
type Console struct {
	Pages       http.Handler
	Certificate func() (*tls.Certificate, error)
	NewLink     accounts.NewLinkFunc
}

func isBrowser(serverName string) bool { return !strings.EqualFold(serverName, wire.ServiceName) }

// browserTLSConfig requests no client certificate, because a browser would prompt its user for one.
func (c *Console) browserTLSConfig() func(*tls.ClientHelloInfo) (*tls.Config, error) {
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.Certificate() },
	}
	return func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if !isBrowser(hello.ServerName) {
			return nil, nil
		}
		return config, nil
	}
}

// withRoutes serves the routes, and sends a browser's request to the console if no route matches it.
func (c *Console) withRoutes(routes *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isBrowser(r.TLS.ServerName) {
			if _, pattern := routes.Handler(r); pattern == "" {
				c.Pages.ServeHTTP(w, r)
				return
			}
		}
		routes.ServeHTTP(w, r)
	})
}
