package pool

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
)

var poolStep = crashpoint.Declare("create", "node-pool")

func builtInName(c *v1.Cluster) string { return v1.NodePoolName(c.Name, v1.BuiltInNodePool) }

func builtInSpec(c *v1.Cluster) v1.NodePoolSpec {
	return v1.NodePoolSpec{Cluster: c.Name, ClusterID: c.Status.ID, Nodes: c.Status.Accepted.Nodes}
}

// EnsureBuiltIn makes a cluster's built-in pool follow its accepted spec. It creates none for a cluster without local machines.
// It returns the pool's Scaled condition, which has no reason unless the pool has acted on that spec.
func (r *Reconciler) EnsureBuiltIn(ctx context.Context, c *v1.Cluster, machines []v1.Machine) (scaled condition.Step, _ error) {
	want := &v1.NodePool{ObjectMeta: management.ChildMeta(c, builtInName(c)), Spec: builtInSpec(c)}
	have := &v1.NodePool{}
	err := r.Management.Get(ctx, client.ObjectKeyFromObject(want), have)
	switch {
	case apierrors.IsNotFound(err):
		if want.Spec.Nodes+CountLocal(machines) == 0 {
			return scaled, nil
		}
		return scaled, poolStep.Run(func() error { return client.IgnoreAlreadyExists(r.Management.Create(ctx, want)) })
	case err != nil:
		return scaled, err
	case have.Spec != want.Spec || !metav1.IsControlledBy(have, c):
		changed := have.DeepCopy()
		changed.Spec, changed.OwnerReferences = want.Spec, want.OwnerReferences
		changed.Labels = labels.Merge(have.Labels, want.Labels)
		return scaled, client.IgnoreNotFound(r.Management.Patch(ctx, changed, client.MergeFrom(have)))
	case have.Status.ObservedGeneration != have.Generation || have.Status.ClusterGeneration != c.Status.AcceptedGeneration:
		return scaled, nil
	}
	return condition.Of(have.Status.Conditions, v1.ConditionScaled), nil
}
