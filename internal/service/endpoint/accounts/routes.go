// Package accounts serves the routes that give users their credentials: invitations, sign-in and sign-out,
// the OpenID Connect provider, access tokens, kubeconfigs and links to the console.
package accounts

import (
	"context"
	"time"

	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Config holds the dependencies of the routes.
type Config struct {
	Guard      *httpapi.Guard
	Management *management.Client
	Logins     *signin.Logins
	OIDC       *signin.OIDC
	ServiceID  string
	ServiceCA  pki.Authority
	// UserCA is the management API's CA bundle.
	UserCA string
	// NewToken creates a token that holds the service's public address and the pin of its CA.
	NewToken func(expires time.Time) jointoken.Token
	// EndConsoleSessions deletes a user's console links and sessions, and returns their number.
	EndConsoleSessions func(ctx context.Context, user string) (int, error)
}

type handlers struct {
	Config
	failures signin.Limiter
}

// New returns the routes, each with the check that its callers must pass.
func New(c Config) httpapi.Routes {
	h := &handlers{Config: c}
	g := c.Guard
	return httpapi.Routes{
		userapi.RouteSignIn:     h.forSignIn(h.signIn),
		userapi.RouteBeginOIDC:  h.forSignIn(h.beginOIDC),
		userapi.RouteFinishOIDC: h.forSignIn(h.finishOIDC),

		userapi.RouteSignOut:     h.signOut,         // any signed-in user
		userapi.RouteAccessToken: h.managementToken, // any signed-in user

		userapi.RouteClusterAccessToken: g.ForCluster("get", "contents", h.clusterToken),
		userapi.RouteKubeconfig:         g.ForCluster("get", "contents", h.kubeconfig),

		userapi.RouteInvite:         g.ForUserAdmin("create", "invitations", h.invite),
		userapi.RouteSignOutUser:    g.ForUserAdmin("delete", "signins", h.signOutUser),
		userapi.RouteSetProvider:    g.ForUserAdmin("update", "providers", h.setProvider),
		userapi.RouteProvider:       g.ForUserAdmin("get", "providers", h.provider),
		userapi.RouteRemoveProvider: g.ForUserAdmin("delete", "providers", h.removeProvider),
	}
}
