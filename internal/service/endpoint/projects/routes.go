// Package projects serves the routes about projects: their members, tokens for CI, address pools and Secrets.
package projects

import (
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Config holds the dependencies of the routes.
type Config struct {
	Guard      *httpapi.Guard
	Management *management.Client
	Projects   *project.Reconciler
	Logins     *signin.Logins
}

type handlers struct{ Config }

// New returns the routes, each with the check that its callers must pass.
func New(c Config) httpapi.Routes {
	h := &handlers{Config: c}
	g := c.Guard
	return httpapi.Routes{
		userapi.RouteProjects: h.projects, // any authenticated user

		userapi.RouteMembers:     g.ForProject("list", "members", h.members),
		userapi.RouteGrant:       g.ForProject("update", "members", h.grant),
		userapi.RouteRevoke:      g.ForProject("delete", "members", h.revoke),
		userapi.RouteCreateRobot: g.ForProject("create", "tokens", h.createRobot),
		userapi.RoutePools:       g.ForProject("list", "pools", h.pools),
		userapi.RouteApplySecret: g.ForProject("update", "secrets", h.applySecret),
	}
}
