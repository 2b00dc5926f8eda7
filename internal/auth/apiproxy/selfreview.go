package apiproxy

import (
	"context"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// selfReviews are the kinds with which callers ask about themselves, by resource. The proxy answers
// them, because the host cluster would answer for the fixed identity.
var selfReviews = map[string]schema.GroupVersionKind{
	"selfsubjectreviews":       authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"),
	"selfsubjectaccessreviews": authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"),
	"selfsubjectrulesreviews":  authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectRulesReview"),
}

func (a action) isSelfReview() bool {
	kind, ok := selfReviews[a.Resource]
	return ok && a == action{Verb: "create", Group: kind.Group, Version: kind.Version, Resource: a.Resource}
}

func (p *Proxy) serveSelfReview(r *http.Request, who users.User, a action) (*http.Response, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	kind := selfReviews[a.Resource]
	review, sent, err := scheme.Codecs.UniversalDeserializer().Decode(body, &kind, nil)
	if err != nil || *sent != kind {
		return nil, apierrors.NewBadRequest("the request's body is not a " + kind.Kind)
	}
	if err := p.setReviewStatus(r.Context(), who, review); err != nil {
		return nil, err
	}
	review.GetObjectKind().SetGroupVersionKind(kind)
	return jsonResponse(http.StatusCreated, review), nil
}

func (p *Proxy) setReviewStatus(ctx context.Context, who users.User, review runtime.Object) (err error) {
	switch q := review.(type) {
	case *authenticationv1.SelfSubjectReview:
		q.Status.UserInfo = authenticationv1.UserInfo{Username: who.Name, Groups: who.Groups}
	case *authorizationv1.SelfSubjectAccessReview:
		q.Status = authorizationv1.SubjectAccessReviewStatus{}
		if asked := q.Spec.ResourceAttributes; asked != nil && leastRole(who, action(*asked)) != "" {
			q.Status.Allowed, err = p.isAllowed(ctx, who, action(*asked))
		}
	case *authorizationv1.SelfSubjectRulesReview:
		var role users.Role
		role, err = p.roleIn(ctx, who, q.Spec.Namespace)
		q.Status = authorizationv1.SubjectRulesReviewStatus{}
		for _, rule := range rbac.RulesIn(q.Spec.Namespace, role) {
			q.Status.ResourceRules = append(q.Status.ResourceRules, authorizationv1.ResourceRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources,
			})
		}
	}
	return err
}
