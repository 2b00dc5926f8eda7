// Package httpapi holds what the endpoint's groups of routes share: TLS serving, routing, auditing,
// authentication and authorization of users, and JSON requests and replies. It has no routes of its own.
package httpapi

import (
	"net/http"

	"github.com/wetdock/wetdock/internal/auth/audit"
)

// Handler answers a request. It does not write an error to the client but returns it.
type Handler func(http.ResponseWriter, *http.Request) error

// Routes maps patterns of http.ServeMux to their handlers.
type Routes map[string]Handler

// NewMux serves the routes of all tables, writes their audit entries to log, and sends their errors as JSON.
func NewMux(log audit.Sink, tables ...Routes) *http.ServeMux {
	mux := http.NewServeMux()
	for _, table := range tables {
		for route, h := range table {
			mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
				if r.TLS != nil && len(r.TLS.VerifiedChains) > 0 {
					MarkAuthenticated(r)
				}
				if err := audited(log, h)(w, r); err != nil && r.Context().Err() == nil {
					writeError(w, r, err)
				}
			})
		}
	}
	return mux
}
