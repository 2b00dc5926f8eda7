package endpoint

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// person is who calls: by the console's word, by a certificate of the management API, or by a sign-in.
func (s *Server) person(r *http.Request) (users.Person, error) {
	if who, ok := users.From(r.Context()); ok {
		return who, nil
	}
	if cert := verified(r, s.PeopleCA); cert != nil {
		return users.Person{Name: cert.Subject.CommonName, Groups: cert.Subject.Organization}, nil
	}
	login, err := s.login(r)
	return users.Person{Name: login.User}, err
}

// right is something to do to one of wetdock's kinds.
type right struct{ verb, resource, subresource, name string }

// may asks the management API.
func (s *Server) may(ctx context.Context, who users.Person, project string, do right) (bool, error) {
	who = s.Projects.Subject(who)
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: who.Name, Groups: who.Groups,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: project, Verb: do.verb, Group: v1.GroupVersion.Group, Resource: do.resource, Subresource: do.subresource, Name: do.name,
		},
	}}
	err := s.Records.Create(ctx, review)
	return review.Status.Allowed, err
}

// allow refuses a calling person who lacks the right in the route's project or, if it names none, in all.
func (s *Server) allow(r *http.Request, do right) error {
	who, err := s.person(r)
	if err != nil {
		return err
	}
	project, resource, note := r.PathValue("project"), strings.TrimSuffix(do.resource+"/"+do.subresource, "/"), noteOf(r)
	note.User, note.Verb, note.Resource, note.Namespace, note.Name = who.Name, do.verb, resource, project, do.name
	note.Detail = cmp.Or(r.PathValue("node"), r.PathValue("id"))
	if allowed, err := s.may(r.Context(), who, project, do); allowed || err != nil {
		return err
	}
	if project == "" {
		return refuse(http.StatusForbidden, "%s may not do this: it is for the operator", who.Name)
	}
	return refuse(http.StatusForbidden, "%s may not %s %s in the project %.80q; wetdock project list shows your roles", who.Name, do.verb, resource, project)
}

// authorize is allow for a right to a cluster.
func (s *Server) authorize(r *http.Request, verb, subresource, name string) error {
	return s.allow(r, right{verb, "clusters", subresource, name})
}

// forCluster admits people who have the right, to a cluster that is set up.
func (s *Server) forCluster(verb, subresource string, next func(http.ResponseWriter, *http.Request, *v1.Cluster) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		key := client.ObjectKey{Namespace: r.PathValue("project"), Name: r.PathValue("cluster")}
		if err := s.authorize(r, verb, subresource, key.Name); err != nil {
			return err
		}
		c := &v1.Cluster{}
		switch err := s.Records.Fresh.Get(r.Context(), key, c); {
		case apierrors.IsNotFound(err):
			return refuse(http.StatusNotFound, "there is no cluster %q; see wetdock cluster list", key.Name)
		case err != nil:
			return err
		case c.Status.Accepted == nil:
			return refuse(http.StatusConflict, "cluster %s is not set up yet; see wetdock cluster status %[1]s", c.Name)
		case c.DeletionTimestamp != nil && verb == "create":
			return refuse(http.StatusConflict, "cluster %s is being deleted", c.Name)
		}
		return next(w, r, c)
	}
}

// caller is a machine that has shown its own certificate.
type caller struct {
	machine *v1.Machine
	cluster *v1.Cluster
}

func (s *Server) forMachine(next func(http.ResponseWriter, *http.Request, caller) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		who, err := s.machine(r)
		if err != nil {
			return err
		}
		return next(w, r, who)
	}
}

// identity is that of a machine's certificate, whether or not the machine is still a member.
func (s *Server) identity(r *http.Request) (wire.Identity, error) {
	if cert := verified(r, s.ServiceCA.Bundle()); cert != nil {
		if id, ok := wire.IdentityOf(cert); ok && !id.IsService() {
			return id, nil
		}
	}
	return wire.Identity{}, refuse(http.StatusUnauthorized, "this needs a machine's certificate; see wetdock node join")
}

// machine goes by the record, so an identity dies with it.
func (s *Server) machine(r *http.Request) (who caller, err error) {
	id, err := s.identity(r)
	if err != nil {
		return who, err
	}
	if who.machine, err = s.Records.Machine(r.Context(), id); errors.Is(err, management.ErrGone) {
		return who, s.dismiss(r, id)
	} else if err != nil {
		return who, err
	}
	if who.cluster, err = s.Records.Cluster(r.Context(), id.ClusterID); errors.Is(err, management.ErrGone) {
		return who, refuse(http.StatusServiceUnavailable, "this machine's cluster is being deleted")
	}
	return who, err
}

// bearer checks a token, and finds the cluster that it is for.
func (s *Server) bearer(r *http.Request) (management.Grant, *v1.Cluster, error) {
	const again = "; make a new one with: wetdock node token CLUSTER"
	t, err := bearerOf(r)
	if err != nil {
		return management.Grant{}, nil, refuse(http.StatusUnauthorized, "%v", err)
	}
	grant, err := s.Records.Grant(r.Context(), t)
	var c *v1.Cluster
	expires := t.Expires // An expired token's record is soon deleted, so only the token itself can tell.
	if err == nil {
		expires = grant.Expires
		c, err = s.Records.Cluster(r.Context(), grant.ClusterID)
	}
	switch {
	case time.Now().After(expires):
		err = refuse(http.StatusUnauthorized, "the token expired at %s"+again, expires.UTC().Format(time.DateTime+" MST"))
	case errors.Is(err, management.ErrGone), err == nil && c.DeletionTimestamp != nil:
		err = refuse(http.StatusUnauthorized, "the token was revoked, or its cluster deleted"+again)
	case err == nil:
		recognise(r)
	}
	return grant, c, err
}
