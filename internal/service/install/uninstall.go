package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
)

var (
	installed = client.MatchingLabels{installedLabel: "true"}

	namespaceKind   = corev1.SchemeGroupVersion.WithKind("Namespace")
	definitionKind  = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}
	clusterRoleKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
	policyKind      = admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicy")
	bindingKind     = admissionv1.SchemeGroupVersion.WithKind("ValidatingAdmissionPolicyBinding")
)

// projectLabel is on the namespaces that the service has created for projects.
const projectLabel = "wetdock.io/project"

// Uninstall removes an installation that has no clusters, and waits until it is removed or ctx is canceled. It is safe to repeat. With
// forHelm it runs in a pod of that installation, and leaves its own namespace and the roles for Helm to delete.
func Uninstall(ctx context.Context, c client.Client, forHelm bool, progress func(string)) error {
	found, err := Inspect(ctx, c)
	if err := cmp.Or(err, found.CheckRemovable()); err != nil {
		return err
	}
	r := remover{c}
	type step struct {
		description string
		do          func(context.Context) error
	}
	steps := []step{
		{"Removing the deletion guards", r.removeDeletionGuards},
		{"Stopping the service", r.stopService},
		{"Deleting wetdock's objects", r.deleteObjects},
		{"Deleting the namespaces of projects and control planes", r.deleteCreatedNamespaces},
		{"Deleting the admission policies", r.deletePolicies},
	}
	if !forHelm {
		steps = append(steps, step{"Deleting the installation's namespaces and roles", r.deleteRolesAndNamespaces})
	}
	for _, s := range steps {
		progress(s.description)
		if err := s.do(ctx); err != nil {
			return fmt.Errorf("%s: %w; uninstall again to go on", strings.ToLower(s.description), err)
		}
	}
	return nil
}

type remover struct{ client.Client }

// removeDeletionGuards leaves the policies that confine the service and project members, which must stay while those can act.
func (r remover) removeDeletionGuards(ctx context.Context) error {
	guards := append([]string{"wetdock-installed"}, rbac.DeletionGuards...)
	return r.purge(ctx, bindingKind, func(o client.Object) bool { return slices.Contains(guards, o.GetName()) }, installed)
}

func (r remover) stopService(ctx context.Context) error {
	for _, kind := range []string{"Deployment", "DaemonSet"} {
		if err := r.purge(ctx, appsv1.SchemeGroupVersion.WithKind(kind), nil, installed); err != nil {
			return err
		}
	}
	// The wait is limited, since a pod on a dead node never terminates. Such a pod is about to lose its rights anyway.
	system := client.InNamespace(installation.Namespace)
	pods := client.MatchingLabels(installation.Labels(installation.Service))
	for range stopTimeout / pollInterval {
		if left, err := list(ctx, r, corev1.SchemeGroupVersion.WithKind("Pod"), system, pods); err != nil || len(left) == 0 {
			return err
		}
		pause.For(ctx, pollInterval)
	}
	return nil
}

// deleteObjects also strips the service's finalizer. With no cluster left, the finalizer protects nothing that is not deleted anyway.
func (r remover) deleteObjects(ctx context.Context) error {
	definitions, err := Definitions()
	if err != nil {
		return err
	}
	for _, d := range definitions {
		kind, _, _ := unstructured.NestedString(d.Object, "spec", "names", "kind")
		if err := r.purge(ctx, v1.GroupVersion.WithKind(kind), nil); err != nil {
			return err
		}
	}
	return r.purge(ctx, definitionKind, nil, installed)
}

func (r remover) deleteCreatedNamespaces(ctx context.Context) error {
	err := r.purge(ctx, namespaceKind, func(o client.Object) bool {
		name, labels := o.GetName(), o.GetLabels()
		return name != v1.DefaultProject && labels[projectLabel] == name ||
			name == installation.PlaneNamespace(labels[installation.PlaneLabel])
	})
	if err != nil {
		return err
	}
	return r.restoreDefault(ctx)
}

// restoreDefault removes the default project's annotations from the default namespace, which belongs to the host cluster.
func (r remover) restoreDefault(ctx context.Context) error {
	var namespace corev1.Namespace
	if err := r.Get(ctx, client.ObjectKey{Name: v1.DefaultProject}, &namespace); err != nil {
		return err
	}
	before := namespace.DeepCopy()
	for key := range namespace.Annotations {
		if strings.HasPrefix(key, "quota.wetdock.io/") {
			delete(namespace.Annotations, key)
		}
	}
	if len(namespace.Annotations) == len(before.Annotations) {
		return nil
	}
	return r.Patch(ctx, &namespace, client.MergeFrom(before))
}

func (r remover) deletePolicies(ctx context.Context) error {
	for _, kind := range []schema.GroupVersionKind{
		// before the policies that restrict them
		rbacv1.SchemeGroupVersion.WithKind("ClusterRoleBinding"), rbacv1.SchemeGroupVersion.WithKind("RoleBinding"),
		bindingKind, policyKind,
	} {
		if err := r.purge(ctx, kind, nil, installed); err != nil {
			return err
		}
	}
	return nil
}

func (r remover) deleteRolesAndNamespaces(ctx context.Context) error {
	for _, kind := range []schema.GroupVersionKind{rbacv1.SchemeGroupVersion.WithKind("Role"), clusterRoleKind, namespaceKind} {
		if err := r.purge(ctx, kind, nil, installed); err != nil {
			return err
		}
	}
	return nil
}
