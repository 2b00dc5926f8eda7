package projects

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// maxMembers limits one project's users and tokens.
const maxMembers = 1000

func (h *handlers) members(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	members, err := project.Members(r.Context(), h.Management.APIReader, p.Name)
	if err != nil {
		return err
	}
	return httpapi.Reply(w, userapi.MemberList{Items: members})
}

func (h *handlers) grant(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	var m userapi.Member
	if err := httpapi.Read(w, r, &m); err != nil {
		return err
	}
	m.User = r.PathValue("user")
	if err := users.CheckName(m.User); err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	return h.bindRole(r, p, m)
}

// bindRole gives a member a role, and returns once the management API enforces it.
func (h *handlers) bindRole(r *http.Request, p *v1.Project, m userapi.Member) error {
	user, err := h.Guard.User(r)
	if err != nil {
		return err
	}
	m.GrantedBy = user.Name
	httpapi.AuditEntry(r).Detail = m.User + " as " + string(m.Role)
	members, errMembers := project.Members(r.Context(), h.Management.APIReader, p.Name)
	closed, errClosed := h.Projects.WhyNoMembers(r.Context(), p.Name)
	switch err := errors.Join(errMembers, errClosed); {
	case err != nil:
		return err
	case closed != "":
		return httpapi.Errorf(http.StatusConflict, "%s", closed)
	case !slices.Contains(users.Roles, m.Role):
		return httpapi.Errorf(http.StatusBadRequest, "there is no role %.40q; choose viewer, member or admin", m.Role)
	case p.DeletionTimestamp != nil:
		return httpapi.Errorf(http.StatusConflict, "the project %s is being deleted", p.Name)
	case len(members) >= maxMembers && !slices.ContainsFunc(members, func(other userapi.Member) bool { return other.User == m.User }):
		return httpapi.Errorf(http.StatusConflict, "the project %s has %d users and tokens, which is the limit; revoke one", p.Name, maxMembers)
	}
	if err := h.Projects.Grant(r.Context(), p.Name, m); err != nil {
		return err
	}
	h.awaitRole(r.Context(), p.Name, m)
	return nil
}

// awaitRole waits until the API server's authorizer has seen a changed RoleBinding. A timeout is not an
// error, because the operator may have granted the same permissions in another way.
func (h *handlers) awaitRole(ctx context.Context, project string, m userapi.Member) {
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 2*time.Second, true, func(ctx context.Context) (bool, error) {
		for _, role := range users.Roles {
			mark := rbac.DistinguishingPermission(role)
			permission := httpapi.Permission{Verb: mark.Verb, Resource: mark.Resource, Subresource: mark.Subresource}
			allowed, err := h.Guard.Allowed(ctx, users.User{Name: m.User}, project, permission)
			if err != nil || allowed != m.Role.Covers(role) {
				return false, err
			}
		}
		return true, nil
	})
}

func (h *handlers) revoke(_ http.ResponseWriter, r *http.Request, p *v1.Project) error {
	user := r.PathValue("user")
	httpapi.AuditEntry(r).Detail = user
	if _, err := h.Logins.Revoke(r.Context(), func(l signin.Login) bool { return l.User == user && l.Project == p.Name }); err != nil {
		return err
	}
	found, err := h.Projects.Revoke(r.Context(), p.Name, user)
	if err != nil {
		return err
	}
	if !found {
		return httpapi.Errorf(http.StatusNotFound, "%.200q has no role in the project %s; names count as typed, see wetdock project show %[2]s", user, p.Name)
	}
	h.awaitRole(r.Context(), p.Name, userapi.Member{User: user})
	return nil
}
