// Package bootstrap gives an empty management API wetdock's CRDs, policies, address pools and default project.
package bootstrap

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/rbac"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/management"
)

// Install applies these objects, and is safe to repeat. cold means that the host has restarted, or that everything was stopped.
func Install(ctx context.Context, api *rest.Config, network netip.Prefix, cold bool) error {
	c, err := client.New(api, client.Options{Scheme: management.Scheme()})
	if err != nil {
		return err
	}
	if err := applyCRDs(ctx, c); err != nil {
		return err
	}
	for _, name := range []string{v1.SystemNamespace, v1.DefaultProject} {
		if err := client.IgnoreAlreadyExists(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})); err != nil {
			return err
		}
	}
	if err := errors.Join(loadbalancer.InstallPools(ctx, c, network), installProjects(ctx, c)); err != nil {
		return err
	}
	var clusters v1.ClusterList
	var machines v1.MachineList
	err = errors.Join(c.List(ctx, &clusters), c.List(ctx, &machines), c.List(ctx, &v1.RemovalList{}), c.List(ctx, &v1.NodePoolList{}))
	if err != nil || !cold {
		return err
	}
	// Everything was stopped, so the earlier health checks no longer hold.
	for i := range clusters.Items {
		err = errors.Join(err, resetConditions(ctx, c, &clusters.Items[i], &clusters.Items[i].Status.Conditions))
	}
	for i := range machines.Items {
		machines.Items[i].Status.Tunnel = nil
		err = errors.Join(err, resetConditions(ctx, c, &machines.Items[i], &machines.Items[i].Status.Conditions))
	}
	return err
}

func applyCRDs(ctx context.Context, c client.Client) error {
	files, err := fs.Glob(v1.CRDs, "crds/*.yaml")
	if err != nil {
		return err
	}
	for _, name := range files {
		text, err := v1.CRDs.ReadFile(name)
		if err != nil {
			return err
		}
		o := &unstructured.Unstructured{}
		if err := yaml.Unmarshal(text, o); err != nil {
			return err
		}
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("wetdock"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

func resetConditions(ctx context.Context, c client.Client, o client.Object, conditions *[]metav1.Condition) error {
	accepted := meta.FindStatusCondition(*conditions, v1.ConditionAccepted)
	*conditions = nil
	if accepted != nil {
		*conditions = []metav1.Condition{*accepted}
	}
	condition.Set(conditions, o.GetGeneration(), "", condition.Pending(v1.ConditionReady, v1.ReasonStarting, "starting"))
	if cluster, ok := o.(*v1.Cluster); ok {
		cluster.Status.Phase = cluster.CurrentPhase()
	}
	return client.IgnoreNotFound(c.Status().Update(ctx, o))
}

// installProjects is for the embedded management API. An installation's manifests hold its policies and roles.
func installProjects(ctx context.Context, c client.Client) error {
	for _, o := range rbac.Embedded() {
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(o), client.FieldOwner("wetdock"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return EnsureDefaultProject(ctx, c)
}

// EnsureDefaultProject creates the project that every service starts with.
func EnsureDefaultProject(ctx context.Context, c client.Client) error {
	first := &v1.Project{ObjectMeta: metav1.ObjectMeta{Name: v1.DefaultProject, Finalizers: []string{v1.Finalizer}}}
	return client.IgnoreAlreadyExists(c.Create(ctx, first))
}
