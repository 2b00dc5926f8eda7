package endpoint

import (
	"context"
	"crypto/tls"
	"net/http"
	"strings"

	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Console is what browsers get, who come by any TLS name but the service's own, or by none.
type Console struct {
	Pages       http.Handler
	Certificate func() (*tls.Certificate, error)
	NewLink     func(context.Context, users.Person) (userapi.ConsoleLink, error)
	// SignOut ends a person's links and sessions, and counts them.
	SignOut func(ctx context.Context, name string) (int, error)
}

// Recognise keeps a flood of strangers from pushing out the connection of a request whose sender is known.
func Recognise(r *http.Request) { recognise(r) }

func (s *Server) consoleLink(w http.ResponseWriter, r *http.Request) error {
	who, err := s.person(r)
	if err != nil {
		return err
	}
	note := noteOf(r)
	note.User, note.Verb, note.Resource = who.Name, "create", "consolelinks"
	if users.IsRobot(who.Name) { // The session would outlast the token.
		return refuse(http.StatusForbidden, "the console is for people, and this is a token for CI; sign in with wetdock login")
	}
	link, err := s.Console.NewLink(r.Context(), who)
	if err != nil {
		return err
	}
	return reply(w, link)
}

func isBrowser(serverName string) bool { return !strings.EqualFold(serverName, wire.ServiceName) }

// forBrowsers asks for no client certificate, since a browser would put that question to its user.
func (c *Console) forBrowsers() func(*tls.ClientHelloInfo) (*tls.Config, error) {
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.Certificate() },
	}
	return func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if c.Pages == nil || !isBrowser(hello.ServerName) {
			return nil, nil
		}
		return config, nil
	}
}

// beside gives the console what browsers ask for and routes does not know.
func (c *Console) beside(routes *http.ServeMux) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.Pages != nil && isBrowser(r.TLS.ServerName) {
			if _, pattern := routes.Handler(r); pattern == "" {
				c.Pages.ServeHTTP(w, r)
				return
			}
		}
		routes.ServeHTTP(w, r)
	})
}
