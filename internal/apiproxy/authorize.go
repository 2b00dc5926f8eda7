package apiproxy

import (
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/people"
	"github.com/wetdock/wetdock/internal/policy"
)

// authorize returns the role in which an action goes on, or the refusal.
func (p *Proxy) authorize(ctx context.Context, who people.Person, a action) (people.Role, error) {
	role := leastRole(who, a)
	if role == "" {
		return "", forbidden(who, a)
	}
	if allowed, err := p.may(ctx, who, a); err != nil {
		return "", err
	} else if !allowed {
		return "", forbidden(who, a)
	}
	if role != people.Member {
		return role, nil
	}
	// The admission policies let an admin write more than a member.
	isAdmin, err := p.has(ctx, who, people.Admin, a.Namespace)
	if isAdmin {
		role = people.Admin
	}
	return role, err
}

// leastRole is the first that covers the action, of those that who might have. With none, it is not wetdock's business.
func leastRole(who people.Person, a action) people.Role {
	roles := people.Roles
	if who.IsOperator() {
		roles = []people.Role{policy.Operator}
	}
	if i := slices.IndexFunc(roles, func(role people.Role) bool { return a.within(policy.RulesIn(a.Namespace, role)) }); i >= 0 {
		return roles[i]
	}
	return ""
}

// roleIn is who's highest role in a namespace, if any.
func (p *Proxy) roleIn(ctx context.Context, who people.Person, namespace string) (people.Role, error) {
	if who.IsOperator() {
		return policy.Operator, nil
	}
	for _, role := range slices.Backward(people.Roles) {
		if has, err := p.has(ctx, who, role, namespace); has || err != nil {
			return role, err
		}
	}
	return "", nil
}

func (p *Proxy) has(ctx context.Context, who people.Person, role people.Role, namespace string) (bool, error) {
	mark := policy.Mark(role)
	mark.Namespace = namespace
	return p.may(ctx, who, action(mark))
}

// may asks each time, so that a revocation holds at once.
func (p *Proxy) may(ctx context.Context, who people.Person, a action) (bool, error) {
	subject := policy.Subject(who)
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: subject.Name, Groups: subject.Groups, ResourceAttributes: new(authorizationv1.ResourceAttributes(a)),
	}}
	if err := p.api.Create(ctx, review); err != nil {
		return false, fmt.Errorf("review a request: %w", err)
	}
	return review.Status.Allowed, nil
}

// forbidden words it as an API server does, which clients go by. It is the same whether or not the namespace exists.
func forbidden(who people.Person, a action) error {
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
