package service

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/rbac"
)

// installProjects is for the embedded management API. An installation's manifests hold its policies and roles.
func installProjects(ctx context.Context, c client.Client) error {
	for _, o := range rbac.Embedded() {
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("wetdock"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return ensureDefaultProject(ctx, c)
}

func ensureDefaultProject(ctx context.Context, c client.Client) error {
	first := &v1.Project{ObjectMeta: metav1.ObjectMeta{Name: v1.DefaultProject, Finalizers: []string{v1.Finalizer}}}
	return client.IgnoreAlreadyExists(c.Create(ctx, first))
}

func addProjects(mgr manager.Manager, projects *project.Reconciler) error {
	itsProject := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{request("", o.GetNamespace())}
	})
	return builder.ControllerManagedBy(mgr).WithOptions(workers()).For(&v1.Project{}).
		Watches(&corev1.Namespace{}, &handler.EnqueueRequestForObject{}).Watches(&corev1.ResourceQuota{}, itsProject).
		Watches(&rbacv1.RoleBinding{}, itsProject).
		Watches(&v1.Cluster{}, itsProject, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(projects)
}
