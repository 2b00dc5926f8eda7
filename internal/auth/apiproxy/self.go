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

// questions are what callers ask about themselves, by resource. The host cluster would answer about a fixed identity.
var questions = map[string]schema.GroupVersionKind{
	"selfsubjectreviews":       authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"),
	"selfsubjectaccessreviews": authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"),
	"selfsubjectrulesreviews":  authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectRulesReview"),
}

func (a action) asksAboutSelf() bool {
	kind, ok := questions[a.Resource]
	return ok && a == action{Verb: "create", Group: kind.Group, Version: kind.Version, Resource: a.Resource}
}

func (p *Proxy) answerAboutSelf(r *http.Request, who users.Person, a action) (*http.Response, error) {
	body, err := readBody(r)
	if err != nil {
		return nil, err
	}
	kind := questions[a.Resource]
	question, sent, err := scheme.Codecs.UniversalDeserializer().Decode(body, &kind, nil)
	if err != nil || *sent != kind {
		return nil, apierrors.NewBadRequest("the request's body is no " + kind.Kind)
	}
	if err := p.fillIn(r.Context(), who, question); err != nil {
		return nil, err
	}
	question.GetObjectKind().SetGroupVersionKind(kind)
	return answer(http.StatusCreated, question), nil
}

func (p *Proxy) fillIn(ctx context.Context, who users.Person, question runtime.Object) (err error) {
	switch q := question.(type) {
	case *authenticationv1.SelfSubjectReview:
		q.Status.UserInfo = authenticationv1.UserInfo{Username: who.Name, Groups: who.Groups}
	case *authorizationv1.SelfSubjectAccessReview:
		q.Status = authorizationv1.SubjectAccessReviewStatus{}
		if asked := q.Spec.ResourceAttributes; asked != nil && leastRole(who, action(*asked)) != "" {
			q.Status.Allowed, err = p.may(ctx, who, action(*asked))
		}
	case *authorizationv1.SelfSubjectRulesReview:
		var role users.Role
		role, err = p.roleIn(ctx, who, q.Spec.Namespace)
		q.Status = authorizationv1.SubjectRulesReviewStatus{}
		for _, rule := range rbac.RulesIn(q.Spec.Namespace, role) {
			q.Status.ResourceRules = append(q.Status.ResourceRules, authorizationv1.ResourceRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources})
		}
	}
	return err
}
