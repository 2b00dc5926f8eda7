// Package clusters serves the routes that users call about their clusters: checks of a spec, operations, logs, metrics,
// images, join tokens, nodes, load balancers, versions and the verification of backups.
package clusters

import (
	"context"
	"io"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/volume/loss"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Config holds the dependencies of the routes.
type Config struct {
	Guard          *httpapi.Guard
	Management     *management.Client
	ClusterClients *clusterclient.Pool
	Artifacts      *artifacts.Manager
	Images         *loadedimages.Archives
	Checker        Checker
	Operations     Operations
	Runner         plane.Runner
	Host           Host
	Balancers      *loadbalancer.Reconciler
	Backups        *backup.Manager
	ServiceCA      pki.Authority
	// NewToken creates a token for machines on other hosts.
	NewToken func(expires time.Time) jointoken.Token
}

// Checker predicts what the cluster controller would do with a spec.
type Checker interface {
	Check(ctx context.Context, c *v1.Cluster, progress func(string)) (validation.Result, error)
	// Loss returns the volumes whose data the spec would destroy.
	Loss(ctx context.Context, c *v1.Cluster) (loss.Volumes, error)
}

// Operations starts operations on clusters.
type Operations interface {
	// Begin returns a validation.Refusal if the operation is not possible.
	Begin(ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, by string) (userapi.Plan, error)
}

// Host has the logs of the routers and of the local machines.
type Host interface {
	RouterLogs(ctx context.Context, w io.Writer, clusterID string, lines int, follow bool) error
	Logs(ctx context.Context, w io.Writer, machineID, program string, lines int, follow bool) error
}

type handlers struct{ Config }

// New returns the routes, each with the check that its callers must pass.
func New(c Config) httpapi.Routes {
	h := &handlers{Config: c}
	g := c.Guard
	return httpapi.Routes{
		userapi.RouteCheck:        g.ForClusters("create", "", h.check),
		userapi.RouteVersions:     g.ForClusters("list", "", h.versions),
		userapi.RouteBalancers:    g.ForClusters("list", "loadbalancers", h.balancers),
		userapi.RouteVerifyBackup: g.ForClusters("create", "operations", h.verifyBackup),

		userapi.RouteOperate:     g.ForCluster("create", "operations", h.beginOperation),
		userapi.RouteLogs:        g.ForCluster("get", "logs", h.logs),
		userapi.RouteMetrics:     g.ForCluster("get", "metrics", h.metrics),
		userapi.RouteLoadImage:   g.ForCluster("create", "images", h.loadImage),
		userapi.RouteCreateToken: g.ForCluster("create", "tokens", h.createToken),
		userapi.RouteListTokens:  g.ForCluster("list", "tokens", h.listTokens),
		userapi.RouteRevokeToken: g.ForCluster("delete", "tokens", h.revokeToken),
		userapi.RouteDropNode:    g.ForCluster("delete", "nodes", h.deleteNode),
	}
}
