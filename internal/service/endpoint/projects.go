package endpoint

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// maxMembers bounds one project's people and tokens.
const maxMembers = 1000

// forProject admits people who have the right, to a project that exists.
func (s *Server) forProject(verb, subresource string, next func(http.ResponseWriter, *http.Request, *v1.Project) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.allow(r, right{verb, "projects", subresource, r.PathValue("project")}); err != nil {
			return err
		}
		p := &v1.Project{}
		if err := s.Records.Fresh.Get(r.Context(), client.ObjectKey{Name: r.PathValue("project")}, p); apierrors.IsNotFound(err) {
			return refuse(http.StatusNotFound, "there is no project %q; see wetdock project list", r.PathValue("project"))
		} else if err != nil {
			return err
		}
		return next(w, r, p)
	}
}

func (s *Server) projects(w http.ResponseWriter, r *http.Request) error {
	who, err := s.person(r)
	if err != nil {
		return err
	}
	all, err := project.Of(r.Context(), s.Records, who)
	for i := 0; i < len(all.Items) && err == nil; i++ {
		all.Items[i].Used, err = project.Use(r.Context(), s.Records, all.Items[i].Name)
	}
	if err != nil {
		return err
	}
	return reply(w, all)
}

func (s *Server) members(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	members, err := project.Members(r.Context(), s.Records.Fresh, p.Name)
	if err != nil {
		return err
	}
	return reply(w, userapi.MemberList{Items: members})
}

func (s *Server) grant(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	var m userapi.Member
	if err := read(w, r, &m); err != nil {
		return err
	}
	m.User = r.PathValue("user")
	if err := users.CheckName(m.User); err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return s.bind(r, p, m)
}

// bind returns once the management API acts on the new role.
func (s *Server) bind(r *http.Request, p *v1.Project, m userapi.Member) error {
	who, err := s.person(r)
	if err != nil {
		return err
	}
	m.GrantedBy, noteOf(r).Detail = who.Name, m.User+" as "+string(m.Role)
	members, errMembers := project.Members(r.Context(), s.Records.Fresh, p.Name)
	closed, errClosed := s.Projects.Closed(r.Context(), p.Name)
	switch err := errors.Join(errMembers, errClosed); {
	case err != nil:
		return err
	case closed != "":
		return refuse(http.StatusConflict, "%s", closed)
	case !slices.Contains(users.Roles, m.Role):
		return refuse(http.StatusBadRequest, "there is no role %.40q; choose viewer, member or admin", m.Role)
	case p.DeletionTimestamp != nil:
		return refuse(http.StatusConflict, "the project %s is being deleted", p.Name)
	case len(members) >= maxMembers && !slices.ContainsFunc(members, func(other userapi.Member) bool { return other.User == m.User }):
		return refuse(http.StatusConflict, "the project %s has %d people and tokens, which is the limit; revoke one", p.Name, maxMembers)
	}
	if err := s.Projects.Grant(r.Context(), p.Name, m); err != nil {
		return err
	}
	s.awaitRole(r.Context(), p.Name, m)
	return nil
}

// awaitRole waits for the API server to see a change of its own bindings. It gives up
// without complaint, since the operator may have given the same rights in another way.
func (s *Server) awaitRole(ctx context.Context, project string, m userapi.Member) {
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		for _, role := range users.Roles {
			mark := rbac.Mark(role)
			do := right{verb: mark.Verb, resource: mark.Resource, subresource: mark.Subresource}
			if allowed, err := s.may(ctx, users.Person{Name: m.User}, project, do); err != nil || allowed != m.Role.Covers(role) {
				return false, err
			}
		}
		return true, nil
	})
}

func (s *Server) revoke(_ http.ResponseWriter, r *http.Request, p *v1.Project) error {
	user := r.PathValue("user")
	noteOf(r).Detail = user
	if _, err := s.Logins.End(r.Context(), func(l signin.Login) bool { return l.User == user && l.Project == p.Name }); err != nil {
		return err
	}
	found, err := s.Projects.Revoke(r.Context(), p.Name, user)
	if err != nil {
		return err
	}
	if !found {
		return refuse(http.StatusNotFound, "%.200q has no role in the project %s; names count as typed, see wetdock project show %[2]s", user, p.Name)
	}
	s.awaitRole(r.Context(), p.Name, userapi.Member{User: user})
	return nil
}

func (s *Server) pools(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	var pools v1.AddressPoolList
	var balancers v1.LoadBalancerList
	if err := errors.Join(s.Records.Fresh.List(r.Context(), &pools), s.Records.List(r.Context(), &balancers, client.InNamespace(p.Name))); err != nil {
		return err
	}
	return reply(w, v1.AddressPoolList{Items: project.PoolsOf(p.Name, pools.Items, balancers.Items)})
}

// dropNode spares members the right to write a Machine.
func (s *Server) dropNode(_ http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	machines, err := s.Records.Machines(r.Context(), c.Status.ID)
	if i := slices.IndexFunc(machines, func(m v1.Machine) bool { return m.Spec.NodeName == r.PathValue("node") }); i >= 0 {
		return s.Records.DeleteMachine(r.Context(), &machines[i], true)
	}
	return err // A node that is gone already is no failure.
}
