package pool

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// volumesByMachine holds the volumes in use on a cluster's local machines, by machine id.
type volumesByMachine map[string]loss.Volumes

func (r *Reconciler) heldVolumes(ctx context.Context, machines []v1.Machine) (volumesByMachine, error) {
	all := volumesByMachine{}
	for i := range machines {
		held, err := r.Volumes.Blocking(ctx, &machines[i])
		if err != nil {
			return nil, err
		}
		all[machines[i].Spec.ID] = held
	}
	return all, nil
}

func (h volumesByMachine) on(machines []v1.Machine) (all loss.Volumes) {
	for i := range machines {
		all = append(all, h[machines[i].Spec.ID]...)
	}
	return all
}

// Loss lists the volumes that the cluster's spec would take away, and that it has not given up yet.
func (r *Reconciler) Loss(ctx context.Context, c *v1.Cluster) (loss.Volumes, error) {
	machines, err := r.Management.Machines(ctx, c.Status.ID)
	if err != nil {
		return nil, err
	}
	held, err := r.heldVolumes(ctx, machines)
	_, surplus := decideScale(c, int(c.Spec.Nodes), machines, held)
	return held.on(surplus).WithoutConsent(c), err
}

// consentInUse reports whether the annotation that gives up volumes still has a use. It must not outlast the change
// that it was given for, or a later one would erase them with no new consent. So it ends once the volumes have gone,
// or with a new spec that does not take them away.
func consentInUse(c *v1.Cluster, machines []v1.Machine, held volumesByMachine) bool {
	if c.Generation != c.Status.AcceptedGeneration {
		_, surplus := decideScale(c, int(c.Spec.Nodes), machines, held)
		machines = append(deleted(machines), surplus...)
	}
	names := held.on(machines).Names()
	for i := range machines {
		if machines[i].Spec.Type == v1.MachineJoined {
			names = append(names, machines[i].Status.Agent.Volumes...) // These are given up just before the cluster is deleted.
		} else if machines[i].Leaving() {
			return true
		}
	}
	return slices.ContainsFunc(c.GivenUpVolumes(), func(name string) bool { return slices.Contains(names, name) })
}

func deleted(machines []v1.Machine) []v1.Machine {
	return slices.DeleteFunc(slices.Clone(machines), func(m v1.Machine) bool { return m.DeletionTimestamp == nil })
}

// ExpireConsent removes a consent that has no use left. Call it before accepting a new spec, so that no crash can skip it.
func (r *Reconciler) ExpireConsent(ctx context.Context, c *v1.Cluster) error {
	if _, given := c.Annotations[v1.GiveUpVolumesAnnotation]; !given || c.Status.ID == "" {
		return nil
	}
	machines, err := r.Management.UncachedMachines(ctx, c.Status.ID)
	if err != nil {
		return err
	}
	held, err := r.heldVolumes(ctx, machines)
	if err != nil || consentInUse(c, machines, held) {
		return err
	}
	before := c.DeepCopy()
	delete(c.Annotations, v1.GiveUpVolumesAnnotation)
	return r.Management.Patch(ctx, c, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// KeepWaiting clears the deletion time of the machines that wait for consent. They still run pods, and so count like any other.
func (r *Reconciler) KeepWaiting(ctx context.Context, c *v1.Cluster, machines []v1.Machine) error {
	held, err := r.heldVolumes(ctx, deleted(machines))
	for i := range machines {
		if len(held[machines[i].Spec.ID].WithoutConsent(c)) > 0 {
			machines[i].DeletionTimestamp = nil
		}
	}
	return err
}
