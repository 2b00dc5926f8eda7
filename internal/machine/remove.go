package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/kube/drain"
)

var (
	cordonStep          = crashpoint.Declare("remove", "cordon")
	createRemovalStep   = crashpoint.Declare("remove", "order")
	removeNodeStep      = crashpoint.Declare("remove", "node")
	removeFinalizerStep = crashpoint.Declare("remove", "record")
)

// remove drains the node if its cluster still runs. The finalizer is removed last, which ends the machine's identity.
func (r *reconciliation) remove(ctx context.Context) error {
	m := r.machine
	if !controllerutil.ContainsFinalizer(m, v1.Finalizer) {
		return nil
	}
	forced := m.Annotations[v1.ForceAnnotation] == "true"
	wait := func(reason v1.Reason, err error) error {
		return r.report(ctx, condition.Pending(v1.ConditionReady, reason, err.Error()))
	}
	if r.cluster != nil && m.Status.AdmittedAt != nil && !forced && !r.cluster.Status.Stopped {
		if err := r.drain(ctx); err != nil {
			return wait(v1.ReasonRemoving, fmt.Errorf("draining: %w; to skip this, run wetdock node remove %s %s --force, or node leave --force on the machine", err, m.Spec.Cluster, m.Spec.NodeName))
		}
	}
	if m.Spec.Type == v1.MachineLocal && r.Driver != nil {
		erase, err := r.Volumes.Release(ctx, cmp.Or(r.cluster, r.deleted), m)
		if err == nil {
			err = r.removeFromDriver(ctx, erase...)
		}
		if err != nil {
			return wait(v1.ReasonCannotRemove, err)
		}
	}
	if r.inside != nil {
		if err := removeNodeStep.Run(func() error { return r.inside.RemoveNode(ctx, m.Spec.NodeName) }); err != nil && !forced {
			return wait(v1.ReasonRemoving, fmt.Errorf("removing the Node: %w", err))
		}
	}
	if m.Spec.Type == v1.MachineJoined {
		if err := r.createRemoval(ctx); err != nil {
			return err
		}
	}
	controllerutil.RemoveFinalizer(m, v1.Finalizer)
	return removeFinalizerStep.Run(func() error { return r.Management.Update(ctx, m) })
}

// createRemoval orders a joined machine to clean itself if its cluster is deleted. Otherwise it stays as it is until it leaves.
func (r *reconciliation) createRemoval(ctx context.Context) error {
	var clusters v1.ClusterList
	if err := r.Management.APIReader.List(ctx, &clusters); err != nil {
		return err
	}
	i := slices.IndexFunc(clusters.Items, func(c v1.Cluster) bool { return c.Status.ID == r.machine.Spec.ClusterID })
	if i >= 0 && clusters.Items[i].DeletionTimestamp == nil {
		return nil
	}
	var deleted *v1.Cluster
	if i >= 0 {
		deleted = &clusters.Items[i]
	}
	erase, err := r.Volumes.Release(ctx, deleted, r.machine)
	if err != nil {
		return err
	}
	return createRemovalStep.Run(func() error { return r.Management.RequestRemoval(ctx, r.machine, erase) })
}

// drain returns nil once no pod is left that should move.
func (r *reconciliation) drain(ctx context.Context) error {
	if r.inside == nil {
		return errors.New("waiting for the control plane")
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := cordonStep.Run(func() error { return r.cordon(ctx, true) }); err != nil {
		return client.IgnoreNotFound(err)
	}
	if r.machine.Status.DrainStarted == nil {
		r.machine.Status.DrainStarted = new(metav1.Now())
	}
	var nodes corev1.NodeList
	status, err := r.inside.Gateway.Status(ctx)
	if err := cmp.Or(err, r.inside.List(ctx, &nodes, client.UnsafeDisableDeepCopy)); err != nil {
		return err
	}
	node := drain.Node{
		Name: r.machine.Spec.NodeName, Cordoned: r.machine.Status.DrainStarted.Time,
		Removed: true, Offline: !status.Machines[r.machine.Spec.ID].Connected,
	}
	takesPods := func(other corev1.Node) bool { return other.Name != node.Name && !other.Spec.Unschedulable }
	node.Unpaced = node.Offline || !slices.ContainsFunc(nodes.Items, takesPods)
	waiting, err := r.evictNext(ctx, node, false)
	if err == nil && waiting != "" {
		return errors.New(waiting)
	}
	return err
}
