package service

import (
	"bytes"
	"context"
	_ "embed"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/people"
	"github.com/wetdock/wetdock/internal/project"
)

// walls are admission policies that hold a project's people to what they were granted.
//
//go:embed walls.yaml
var walls []byte

// installProjects puts the walls up before it defines the roles that they narrow.
func installProjects(ctx context.Context, c client.Client) error {
	for text := range bytes.SplitSeq(walls, []byte("\n---\n")) {
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(text, o); err != nil {
			return err
		}
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("wetdock"), client.ForceOwnership); err != nil {
			return err
		}
	}
	for _, role := range people.Roles {
		if err := c.Apply(ctx, clusterRole(role), client.FieldOwner("wetdock"), client.ForceOwnership); err != nil {
			return err
		}
	}
	first := &v1.Project{ObjectMeta: metav1.ObjectMeta{Name: v1.DefaultProject, Finalizers: []string{v1.Finalizer}}}
	return client.IgnoreAlreadyExists(c.Create(ctx, first))
}

func addProjects(mgr manager.Manager, projects *project.Reconciler) error {
	itsProject := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{request("", o.GetNamespace())}
	})
	return builder.ControllerManagedBy(mgr).WithOptions(workers()).For(&v1.Project{}).
		Watches(&corev1.Namespace{}, &handler.EnqueueRequestForObject{}).Watches(&corev1.ResourceQuota{}, itsProject).
		Watches(&v1.Cluster{}, itsProject, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(projects)
}
