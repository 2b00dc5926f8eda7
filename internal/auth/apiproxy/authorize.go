package apiproxy

import (
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// authorize returns the role under which an action is forwarded, or an error if the action is refused.
func (p *Proxy) authorize(ctx context.Context, who users.User, a action) (users.Role, error) {
	role := leastRole(who, a)
	if role == "" {
		return "", forbidden(who, a)
	}
	if allowed, err := p.isAllowed(ctx, who, a); err != nil {
		return "", err
	} else if !allowed {
		return "", forbidden(who, a)
	}
	if role != users.Member {
		return role, nil
	}
	// The admission policies let an admin write more than a member.
	isAdmin, err := p.hasRole(ctx, who, users.Admin, a.Namespace)
	if isAdmin {
		role = users.Admin
	}
	return role, err
}

// leastRole returns the lowest role that covers the action, among the roles that the user could have.
// It returns "" for an action that is outside wetdock's scope.
func leastRole(who users.User, a action) users.Role {
	roles := users.Roles
	if who.IsOperator() {
		roles = []users.Role{rbac.Operator}
	}
	if i := slices.IndexFunc(roles, func(role users.Role) bool { return a.coveredBy(rbac.RulesIn(a.Namespace, role)) }); i >= 0 {
		return roles[i]
	}
	return ""
}

// roleIn returns the user's highest role in a namespace, if any.
func (p *Proxy) roleIn(ctx context.Context, who users.User, namespace string) (users.Role, error) {
	if who.IsOperator() {
		return rbac.Operator, nil
	}
	for _, role := range slices.Backward(users.Roles) {
		if has, err := p.hasRole(ctx, who, role, namespace); has || err != nil {
			return role, err
		}
	}
	return "", nil
}

func (p *Proxy) hasRole(ctx context.Context, who users.User, role users.Role, namespace string) (bool, error) {
	permission := rbac.DistinguishingPermission(role)
	permission.Namespace = namespace
	return p.isAllowed(ctx, who, action(permission))
}

// isAllowed asks the host cluster every time, so that a revocation takes effect at once.
func (p *Proxy) isAllowed(ctx context.Context, who users.User, a action) (bool, error) {
	subject := rbac.Subject(who)
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: subject.Name, Groups: subject.Groups, ResourceAttributes: new(authorizationv1.ResourceAttributes(a)),
	}}
	if err := p.api.Create(ctx, review); err != nil {
		return false, fmt.Errorf("review a request: %w", err)
	}
	return review.Status.Allowed, nil
}

// forbidden uses an API server's wording, which clients rely on. The error is the same whether or not the namespace exists.
func forbidden(who users.User, a action) error {
	where := "at the cluster scope"
	if a.Namespace != "" {
		where = fmt.Sprintf("in the namespace %q", a.Namespace)
	}
	//nolint:staticcheck // The API server's wording.
	why := fmt.Errorf("User %q cannot %s resource %q in API group %q %s", who.Name, a.Verb, a.fullResource(), a.Group, where)
	if who.IsOperator() && a.Group != v1.GroupVersion.Group {
		why = fmt.Errorf("wetdock passes on only what concerns its own objects and projects; to %s these %s, use the host cluster's own kubeconfig", a.Verb, where)
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: a.Group, Resource: a.Resource}, a.Name, why)
}
