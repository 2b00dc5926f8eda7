package validation

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/plane/capacity"
)

// startupTime is how long a control plane or a machine may take to show in the host's free memory and disk space.
const startupTime = time.Minute

// demandOf returns what accepting a cluster's spec would start. A stopped cluster is checked when it starts,
// except for a new one from a backup, which runs until it is restored.
func demandOf(c *v1.Cluster) capacity.Demand {
	switch {
	case c.Status.Accepted == nil && (!c.Spec.Stopped || c.Spec.RestoreFrom != ""):
		return capacity.Demand{Planes: 1, Machines: int(c.Spec.Nodes)}
	case c.Spec.Stopped || c.Status.Stopped:
		return capacity.Demand{}
	}
	return capacity.Demand{Machines: int(max(c.Spec.Nodes-c.Status.Accepted.Nodes, 0))}
}

// stillStarting returns the demand of a cluster that was accepted a moment ago, and does not fully run yet.
func stillStarting(c *v1.Cluster, now time.Time) (d capacity.Demand) {
	status := &c.Status
	// A cluster whose Ready is Unknown, as after a restart of the service, still runs.
	if status.Accepted == nil || status.Stopped || c.DeletionTimestamp != nil ||
		condition.Of(status.Conditions, v1.ConditionReady).LastDone() {
		return d
	}
	recent := false
	for _, kind := range []string{v1.ConditionAccepted, v1.ConditionReady} {
		changed := meta.FindStatusCondition(status.Conditions, kind)
		recent = recent || changed != nil && now.Sub(changed.LastTransitionTime.Time) < startupTime
	}
	if op := status.Operation(); !recent && (op == nil || op.Type != v1.OperationStart) {
		return d
	}
	if status.ReadyReplicas == 0 {
		d.Planes = 1
	}
	d.Machines = int(max(status.Accepted.Nodes-status.ReadyNodes, 0))
	return d
}

// checkCapacity refuses a demand by c that would use the host's reserve. It reads the other clusters from reader.
func (v *Validator) checkCapacity(ctx context.Context, reader client.Reader, c *v1.Cluster, wanted capacity.Demand) error {
	if v.CheckCapacity == nil || wanted == (capacity.Demand{}) {
		return nil
	}
	var all v1.ClusterList
	if err := reader.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var starting capacity.Demand
	for i := range all.Items {
		if other := &all.Items[i]; other.UID != c.UID {
			starting = starting.Plus(stillStarting(other, v.Clock.Now()))
		}
	}
	return v.CheckCapacity(wanted, starting)
}

// CheckStart refuses to start a stopped cluster that the host has no capacity for.
func (v *Validator) CheckStart(ctx context.Context, c *v1.Cluster) error {
	if !c.Status.Stopped || c.Status.Accepted == nil {
		return nil
	}
	wanted := capacity.Demand{Planes: 1, Machines: int(c.Status.Accepted.Nodes)}
	if err := v.checkCapacity(ctx, v.Management.APIReader, c, wanted); err != nil {
		return Refusal(err.Error())
	}
	return nil
}
