// Package auditlogs serves the routes that read the audit log of a cluster, of a project or of the whole service.
package auditlogs

import (
	"context"
	"io"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Config holds the dependencies of the routes.
type Config struct {
	Guard *httpapi.Guard
	// Audit is the endpoint's own log.
	Audit    audit.Sink
	Platform Platform
	Runner   plane.Runner
}

// Platform has the management API's own audit log.
type Platform interface {
	Audit(ctx context.Context, w io.Writer) error
}

type handlers struct{ Config }

// New returns the routes, each with the check that its callers must pass.
func New(c Config) httpapi.Routes {
	h := &handlers{Config: c}
	g := c.Guard
	return httpapi.Routes{
		userapi.RouteClusterAudit: g.ForCluster("get", "audit", h.clusterAudit),
		userapi.RouteAudit:        g.ForProject("get", "audit", h.projectAudit),
		userapi.RouteWholeAudit:   g.ForOperator("get", "audit", h.serviceAudit),
	}
}
