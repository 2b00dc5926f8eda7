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

// authorize returns the role in which an action goes on, or the refusal.
func (p *Proxy) authorize(ctx context.Context, who users.Person, a action) (users.Role, error) {
	role := leastRole(who, a)
	if role == "" {
		return "", forbidden(who, a)
	}
	if allowed, err := p.may(ctx, who, a); err != nil {
		return "", err
	} else if !allowed {
		return "", forbidden(who, a)
	}
	if role != users.Member {
		return role, nil
	}
	// The admission policies let an admin write more than a member.
	isAdmin, err := p.has(ctx, who, users.Admin, a.Namespace)
	if isAdmin {
		role = users.Admin
	}
	return role, err
}

// leastRole is the first that covers the action, of those that who might have. With none, it is not wetdock's business.
func leastRole(who users.Person, a action) users.Role {
	roles := users.Roles
	if who.IsOperator() {
		roles = []users.Role{rbac.Operator}
	}
	if i := slices.IndexFunc(roles, func(role users.Role) bool { return a.within(rbac.RulesIn(a.Namespace, role)) }); i >= 0 {
		return roles[i]
	}
	return ""
}

// roleIn is who's highest role in a namespace, if any.
func (p *Proxy) roleIn(ctx context.Context, who users.Person, namespace string) (users.Role, error) {
	if who.IsOperator() {
		return rbac.Operator, nil
	}
	for _, role := range slices.Backward(users.Roles) {
		if has, err := p.has(ctx, who, role, namespace); has || err != nil {
			return role, err
		}
	}
	return "", nil
}

func (p *Proxy) has(ctx context.Context, who users.Person, role users.Role, namespace string) (bool, error) {
	mark := rbac.Mark(role)
	mark.Namespace = namespace
	return p.may(ctx, who, action(mark))
}

// may asks each time, so that a revocation holds at once.
func (p *Proxy) may(ctx context.Context, who users.Person, a action) (bool, error) {
	subject := rbac.Subject(who)
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: subject.Name, Groups: subject.Groups, ResourceAttributes: new(authorizationv1.ResourceAttributes(a)),
	}}
	if err := p.api.Create(ctx, review); err != nil {
		return false, fmt.Errorf("review a request: %w", err)
	}
	return review.Status.Allowed, nil
}

// forbidden words it as an API server does, which clients go by. It is the same whether or not the namespace exists.
func forbidden(who users.Person, a action) error {
	where := "at the cluster scope"
	if a.Namespace != "" {
		where = fmt.Sprintf("in the namespace %q", a.Namespace)
	}
	why := fmt.Errorf("User %q cannot %s resource %q in API group %q %s", who.Name, a.Verb, a.fullResource(), a.Group, where) //nolint:staticcheck // Its words.
	if who.IsOperator() && a.Group != v1.GroupVersion.Group {
		why = fmt.Errorf("wetdock passes on only what concerns its own objects and projects; to %s these %s, use the host cluster's own kubeconfig", a.Verb, where)
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: a.Group, Resource: a.Resource}, a.Name, why)
}
