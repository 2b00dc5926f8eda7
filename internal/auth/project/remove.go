package project

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

var (
	removeGrantsStep    = crashpoint.Declare("project", "remove-grants")
	removeNamespaceStep = crashpoint.Declare("project", "remove-namespace")
	removeFinalizerStep = crashpoint.Declare("project", "drop-record")
)

// remove never deletes a cluster or a volume, but waits until a user has. A new project with the same name inherits nothing.
func (r *Reconciler) remove(ctx context.Context, p *v1.Project) (state condition.Step, err error) {
	var clusters v1.ClusterList
	if err := r.Management.APIReader.List(ctx, &clusters, client.InNamespace(p.Name), client.Limit(1)); err != nil {
		return state, err
	}
	if len(clusters.Items) > 0 {
		return condition.Pending(v1.ConditionReady, v1.ReasonDeleting,
			fmt.Sprintf("waiting until its clusters are deleted, such as with: wetdock cluster delete %s --project %s",
				clusters.Items[0].Name, p.Name)), nil
	}
	var volumes v1.VolumeList
	if err := r.Management.APIReader.List(ctx, &volumes, client.InNamespace(p.Name)); err != nil {
		return state, err
	}
	if i := slices.IndexFunc(volumes.Items, v1.BlocksProjectDeletion); i >= 0 {
		return condition.Pending(v1.ConditionReady, v1.ReasonDeleting,
			fmt.Sprintf("waiting until its kept volumes are deleted, such as with: wetdock volume delete %s --project %s", volumes.Items[i].Name, p.Name)), nil
	}
	state = condition.Pending(v1.ConditionReady, v1.ReasonDeleting, "removing its members, backups and rules")
	namespace := &corev1.Namespace{}
	err = r.Management.APIReader.Get(ctx, client.ObjectKey{Name: p.Name}, namespace)
	gone := apierrors.IsNotFound(err) || err == nil && !r.owns(namespace)
	if !gone && (err != nil || namespace.DeletionTimestamp != nil) {
		return state, err
	}
	if err := removeGrantsStep.Run(func() error { return r.removeGrants(ctx, p.Name, gone) }); err != nil {
		return state, err
	}
	if !gone {
		return state, removeNamespaceStep.Run(func() error {
			return r.Management.Delete(ctx, namespace, client.Preconditions{UID: &namespace.UID})
		})
	}
	if !controllerutil.RemoveFinalizer(p, v1.Finalizer) {
		return state, nil
	}
	return state, removeFinalizerStep.Run(func() error { return r.Management.Update(ctx, p) })
}

// removeGrants deletes the project's role bindings and tokens, and its access to address pools.
func (r *Reconciler) removeGrants(ctx context.Context, project string, namespaceGone bool) error {
	if !namespaceGone {
		if err := r.Management.DeleteAllOf(ctx, &rbacv1.RoleBinding{}, client.InNamespace(project)); err != nil {
			return err
		}
	}
	if err := r.Management.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(v1.SystemNamespace),
		client.MatchingLabels{Label: project}); err != nil {
		return err
	}
	var pools v1.AddressPoolList
	if err := r.Management.APIReader.List(ctx, &pools); err != nil {
		return err
	}
	for i := range pools.Items {
		if removeFromPool(&pools.Items[i], project) {
			if err := r.Management.Update(ctx, &pools.Items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}
