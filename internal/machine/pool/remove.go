package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire"
)

// RemoveAll deletes the pool and the machines of a cluster that is being deleted. It fails until none is left.
func (r *Reconciler) RemoveAll(ctx context.Context, c *v1.Cluster) error {
	defer r.lock(client.ObjectKeyFromObject(c))()
	if err := r.Management.Delete(ctx, &v1.NodePool{ObjectMeta: management.ChildMeta(c, builtInName(c))}); client.IgnoreNotFound(err) != nil {
		return err
	}
	machines, err := r.Management.UncachedMachines(ctx, c.Status.ID)
	if err != nil || len(machines) == 0 {
		return err
	}
	cause := ""
	for i := range machines {
		m := &machines[i]
		if m.DeletionTimestamp == nil {
			if err := r.Management.DeleteMachine(ctx, m, false); err != nil {
				return err
			}
		} else if ready := condition.Of(m.Status.Conditions, v1.ConditionReady); ready.Reason == v1.ReasonCannotRemove {
			cause = "; " + m.Spec.NodeName + ": " + ready.Message
		} else if err := r.Management.RemoveForeignFinalizers(ctx, m); err != nil {
			return err
		}
	}
	return fmt.Errorf("%d left%s", len(machines), cause)
}

// RemoveOrphanedNodes deletes the Nodes whose machines were removed while the API server was unreachable.
func (r *Reconciler) RemoveOrphanedNodes(ctx context.Context, c *v1.Cluster, api *clusterclient.Client, machines []v1.Machine) error {
	var nodes corev1.NodeList
	if err := api.List(ctx, &nodes); err != nil {
		return err
	}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		id := node.Annotations[v1.MachineAnnotation]
		if id == "" || slices.ContainsFunc(machines, func(m v1.Machine) bool { return m.Spec.ID == id }) {
			continue
		}
		if _, err := r.Management.Machine(ctx, wire.Identity{ClusterID: c.Status.ID, MachineID: id}); !errors.Is(err, management.ErrNotFound) {
			continue
		}
		// The cache may still show a Node whose name a new machine has taken.
		if err := api.APIReader.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil || node.Annotations[v1.MachineAnnotation] != id {
			continue
		}
		if err := api.RemoveNode(ctx, node.Name); err != nil {
			return err
		}
	}
	return nil
}
