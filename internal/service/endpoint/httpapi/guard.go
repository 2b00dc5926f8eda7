package httpapi

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/management"
)

// Config holds the dependencies of a Guard.
type Config struct {
	Management *management.Client
	Projects   *project.Reconciler
	Logins     *signin.Logins
	// UserCA is the management API's CA bundle, which users' certificates chain to.
	UserCA string
	// ManagementConfig connects to the management API as the service.
	ManagementConfig *rest.Config
	// Proxy connects to the management API as the user in a call's context. It is nil on a single host.
	// An installation needs it, because its service cannot impersonate users.
	Proxy *rest.Config
}

// Guard authenticates users and checks their permissions.
type Guard struct{ config Config }

// NewGuard returns a Guard that asks the management API for every decision.
func NewGuard(c Config) *Guard { return &Guard{config: c} }

// ForCluster admits users who have the permission for the route's cluster. The cluster must exist and be set up.
func (g *Guard) ForCluster(verb, subresource string, next func(http.ResponseWriter, *http.Request, *v1.Cluster) error) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		key := client.ObjectKey{Namespace: r.PathValue("project"), Name: r.PathValue("cluster")}
		if err := g.authorizeCluster(r, verb, subresource, key.Name); err != nil {
			return err
		}
		c := &v1.Cluster{}
		switch err := g.config.Management.APIReader.Get(r.Context(), key, c); {
		case apierrors.IsNotFound(err):
			return Errorf(http.StatusNotFound, "there is no cluster %q; see wetdock cluster list", key.Name)
		case err != nil:
			return err
		case c.Status.Accepted == nil:
			return Errorf(http.StatusConflict, "cluster %s is not set up yet; see wetdock cluster status %[1]s", c.Name)
		case c.DeletionTimestamp != nil && verb == "create":
			return Errorf(http.StatusConflict, "cluster %s is being deleted", c.Name)
		}
		return next(w, r, c)
	}
}

// ForClusters admits users who have the permission for all clusters of the route's project.
func (g *Guard) ForClusters(verb, subresource string, next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := g.authorizeCluster(r, verb, subresource, ""); err != nil {
			return err
		}
		return next(w, r)
	}
}

// ForProject admits users who have the permission in the route's project. The project must exist.
func (g *Guard) ForProject(verb, subresource string, next func(http.ResponseWriter, *http.Request, *v1.Project) error) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		permission := Permission{Verb: verb, Resource: "projects", Subresource: subresource, Name: r.PathValue("project")}
		if err := g.authorize(r, permission); err != nil {
			return err
		}
		p := &v1.Project{}
		if err := g.config.Management.APIReader.Get(r.Context(), client.ObjectKey{Name: r.PathValue("project")}, p); apierrors.IsNotFound(err) {
			return Errorf(http.StatusNotFound, "there is no project %q; see wetdock project list", r.PathValue("project"))
		} else if err != nil {
			return err
		}
		return next(w, r, p)
	}
}

// ForOperator admits users who have the permission in every project. The route must not name a project.
func (g *Guard) ForOperator(verb, subresource string, next Handler) Handler {
	return g.ForClusters(verb, subresource, next)
}

// ForUserAdmin admits those who manage users' identities. A project's admin does not, because a user name is valid in every project.
func (g *Guard) ForUserAdmin(verb, resource string, next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := g.authorize(r, Permission{Verb: verb, Resource: resource, Name: r.PathValue("user")}); err != nil {
			return err
		}
		return next(w, r)
	}
}
