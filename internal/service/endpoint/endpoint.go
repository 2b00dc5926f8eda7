// Package endpoint is the service's own HTTPS endpoint. It serves what is not an object of the management API,
// such as logs, images, joining and the calls of agents.
//
// This package only assembles the endpoint. Package httpapi holds what all routes share. Each other subpackage serves
// one group of routes, and lists them with their required permissions in its routes.go.
package endpoint

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/endpoint/accounts"
	"github.com/wetdock/wetdock/internal/service/endpoint/agents"
	"github.com/wetdock/wetdock/internal/service/endpoint/auditlogs"
	"github.com/wetdock/wetdock/internal/service/endpoint/clusters"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/service/endpoint/operator"
	"github.com/wetdock/wetdock/internal/service/endpoint/projects"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Config holds all dependencies of the endpoint. Only ManagementAPI and Proxy may be nil.
type Config struct {
	Info userapi.ServiceInfo

	Management *management.Client
	NodeRanges *management.NodeRanges
	// ManagementConfig connects to the management API as the service.
	ManagementConfig *rest.Config
	ClusterClients   *clusterclient.Pool
	Artifacts        *artifacts.Manager
	Images           *loadedimages.Archives
	Changes          *agents.Changes

	Platform   operator.Platform
	Host       clusters.Host
	Runner     plane.Runner
	Checker    clusters.Checker
	Operations clusters.Operations
	Balancers  *loadbalancer.Reconciler
	Backups    *backup.Manager
	Collector  *gc.Collector
	Metrics    http.Handler

	Projects *project.Reconciler
	Logins   *signin.Logins
	OIDC     *signin.OIDC
	Audit    audit.Sink
	// EndConsoleSessions deletes a user's console links and sessions, and returns their number.
	EndConsoleSessions func(ctx context.Context, user string) (int, error)

	ServiceCA       pki.Authority
	CertificateLife time.Duration
	// UserCA is the management API's CA bundle, which users' certificates chain to.
	UserCA string
	// Certificate returns the endpoint's certificate, followed by that of its CA, which tokens pin.
	Certificate func() (*tls.Certificate, error)
	// NewToken creates a token for machines and users on other hosts.
	NewToken func(expires time.Time) jointoken.Token

	// ManagementAPI returns the version of the management API. It is nil in an installation.
	ManagementAPI func() userapi.ManagementAPI
	// Proxy connects to the management API as the user in a call's context. It is nil on a single host.
	// An installation needs it, because its service cannot impersonate users.
	Proxy *rest.Config
}

// Endpoint serves all groups of routes. Build the console from Handler, and then give it to Serve.
type Endpoint struct {
	guard       *httpapi.Guard
	groups      []httpapi.Routes
	audit       audit.Sink
	certificate func() (*tls.Certificate, error)
	// clientCAs is the bundle of the CAs of machines and users.
	clientCAs string
}

// New gives each group of routes the dependencies that it uses.
func New(c Config) *Endpoint {
	guard := httpapi.NewGuard(httpapi.Config{
		Management: c.Management, Projects: c.Projects, Logins: c.Logins, UserCA: c.UserCA,
		ManagementConfig: c.ManagementConfig, Proxy: c.Proxy,
	})
	groups := []httpapi.Routes{
		agents.New(agents.Config{
			Management: c.Management, NodeRanges: c.NodeRanges, Artifacts: c.Artifacts, Images: c.Images, Changes: c.Changes,
			ServiceCA: c.ServiceCA, CertificateLife: c.CertificateLife,
		}),
		clusters.New(clusters.Config{
			Guard: guard, Management: c.Management, ClusterClients: c.ClusterClients, Artifacts: c.Artifacts, Images: c.Images,
			Checker: c.Checker, Operations: c.Operations, Runner: c.Runner, Host: c.Host, Balancers: c.Balancers, Backups: c.Backups,
			ServiceCA: c.ServiceCA, NewToken: c.NewToken,
		}),
		projects.New(projects.Config{Guard: guard, Management: c.Management, Projects: c.Projects, Logins: c.Logins}),
		accounts.New(accounts.Config{
			Guard: guard, Management: c.Management, Logins: c.Logins, OIDC: c.OIDC, ServiceID: c.Info.ID,
			ServiceCA: c.ServiceCA, UserCA: c.UserCA, NewToken: c.NewToken, EndConsoleSessions: c.EndConsoleSessions,
		}),
		auditlogs.New(auditlogs.Config{Guard: guard, Audit: c.Audit, Platform: c.Platform, Runner: c.Runner}),
		operator.New(operator.Config{
			Guard: guard, Management: c.Management, Platform: c.Platform, Backups: c.Backups, Collector: c.Collector,
			Metrics: c.Metrics, Info: c.Info, ManagementAPI: c.ManagementAPI,
		}),
	}
	return &Endpoint{guard: guard, groups: groups, audit: c.Audit, certificate: c.Certificate, clientCAs: c.ServiceCA.Bundle() + c.UserCA}
}

// Handler is for calls within this process, whose user it takes from users.From.
// It serves every route but the one that creates console links.
func (e *Endpoint) Handler() http.Handler { return httpapi.NewMux(e.audit, e.groups...) }

// Serve serves all routes and the console's pages on l until ctx is canceled.
func (e *Endpoint) Serve(ctx context.Context, l net.Listener, console Console) error {
	return httpapi.ServeTLS(ctx, l, &tls.Config{
		MinVersion: tls.VersionTLS13, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: pki.Pool(e.clientCAs),
		GetCertificate:     func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return e.certificate() },
		GetConfigForClient: console.browserTLSConfig(),
	}, console.withRoutes(httpapi.NewMux(e.audit, e.allGroups(console.NewLink)...)))
}

func (e *Endpoint) allGroups(newLink accounts.NewLinkFunc) []httpapi.Routes {
	return append(slices.Clone(e.groups), accounts.ConsoleRoutes(e.guard, newLink))
}

// Routes lists the patterns of all routes, so that a test of permissions cannot miss one.
func Routes() []string {
	var none Config // No handler is called.
	var patterns []string
	for _, group := range New(none).allGroups(nil) {
		patterns = slices.AppendSeq(patterns, maps.Keys(group))
	}
	slices.Sort(patterns)
	return patterns
}
