package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Permission is an RBAC verb on one of wetdock's resources.
type Permission struct{ Verb, Resource, Subresource, Name string }

// Allowed asks the management API whether the user has the permission in the project.
func (g *Guard) Allowed(ctx context.Context, user users.User, project string, p Permission) (bool, error) {
	user = g.config.Projects.Subject(user)
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Name, Groups: user.Groups,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: project, Verb: p.Verb, Group: v1.GroupVersion.Group, Resource: p.Resource, Subresource: p.Subresource, Name: p.Name,
		},
	}}
	err := g.config.Management.Create(ctx, review)
	return review.Status.Allowed, err
}

// authorize refuses a caller who lacks the permission in the route's project, or in all
// projects if the route names none. It also fills in the audit entry.
func (g *Guard) authorize(r *http.Request, p Permission) error {
	user, err := g.User(r)
	if err != nil {
		return err
	}
	project := r.PathValue("project")
	resource := strings.TrimSuffix(p.Resource+"/"+p.Subresource, "/")
	entry := AuditEntry(r)
	entry.User, entry.Verb, entry.Resource, entry.Namespace, entry.Name = user.Name, p.Verb, resource, project, p.Name
	entry.Detail = cmp.Or(r.PathValue("node"), r.PathValue("id"))
	if allowed, err := g.Allowed(r.Context(), user, project, p); allowed || err != nil {
		return err
	}
	if project == "" {
		return Errorf(http.StatusForbidden, "%s may not do this: it is for the operator", user.Name)
	}
	return Errorf(http.StatusForbidden, "%s may not %s %s in the project %.80q; wetdock project list shows your roles", user.Name, p.Verb, resource, project)
}

// authorizeCluster is authorize for a permission on clusters.
func (g *Guard) authorizeCluster(r *http.Request, verb, subresource, name string) error {
	return g.authorize(r, Permission{Verb: verb, Resource: "clusters", Subresource: subresource, Name: name})
}

// DryRunAsCaller calls write with a dry-run client that has the caller's permissions.
// It skips the call for the operator, who may do anything.
func (g *Guard) DryRunAsCaller(r *http.Request, write func(context.Context, client.Client) error) error {
	user, err := g.User(r)
	if err != nil || user.IsOperator() {
		return err
	}
	ctx := users.With(r.Context(), user)
	config := g.config.Proxy
	if config == nil {
		config = rest.CopyConfig(g.config.ManagementConfig)
		config.Impersonate = rest.ImpersonationConfig{UserName: user.Name, Groups: user.Groups}
	}
	options := client.Options{Scheme: g.config.Management.Scheme(), Mapper: g.config.Management.RESTMapper(), DryRun: new(true)}
	api, err := client.New(config, options)
	if err != nil {
		return err
	}
	return write(ctx, api)
}
