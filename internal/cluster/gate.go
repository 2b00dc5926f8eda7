package cluster

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// holdings are the volumes in use on a cluster's local machines, by machine id.
type holdings map[string]loss.Volumes

func (r *Reconciler) holdings(ctx context.Context, machines []v1.Machine) (holdings, error) {
	all := holdings{}
	for i := range machines {
		held, err := r.Volumes.Held(ctx, &machines[i])
		if err != nil {
			return nil, err
		}
		all[machines[i].Spec.ID] = held
	}
	return all, nil
}

func (h holdings) on(machines []v1.Machine) (all loss.Volumes) {
	for i := range machines {
		all = append(all, h[machines[i].Spec.ID]...)
	}
	return all
}

// Loss lists the volumes that the cluster's spec would take away, and that it has not given up yet.
func (r *Reconciler) Loss(ctx context.Context, c *v1.Cluster) (loss.Volumes, error) {
	machines, err := r.Records.Machines(ctx, c.Status.ID)
	if err != nil {
		return nil, err
	}
	held, err := r.holdings(ctx, machines)
	_, surplus := decideScale(c, int(c.Spec.Nodes), machines, held)
	return held.on(surplus).Withheld(c), err
}

// consentStands reports whether the annotation that gives up volumes still has a use. It must not outlast the change
// that it was given for, or a later one would erase them with no new consent. So it ends once the volumes have gone,
// or with a new spec that does not take them away.
func consentStands(c *v1.Cluster, machines []v1.Machine, held holdings) bool {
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

// expireConsent comes before a new spec is accepted, so that no crash can skip it.
func (p *pass) expireConsent(ctx context.Context) error {
	c := p.cluster
	if _, given := c.Annotations[v1.GiveUpVolumesAnnotation]; !given || c.Status.ID == "" {
		return nil
	}
	machines, err := p.Records.FreshMachines(ctx, c.Status.ID)
	if err != nil {
		return err
	}
	held, err := p.holdings(ctx, machines)
	if err != nil || consentStands(c, machines, held) {
		return err
	}
	before := c.DeepCopy()
	delete(c.Annotations, v1.GiveUpVolumesAnnotation)
	return p.Records.Patch(ctx, c, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// syncVolumes also runs with a full disk or etcd, for which deleting a claim is a remedy.
func (p *pass) syncVolumes(ctx context.Context, controlPlane condition.Step) {
	if p.guest == nil || !p.guest.Synced() || !controlPlane.Done && controlPlane.Reason != "DiskFull" && controlPlane.Reason != "EtcdFull" {
		return
	}
	// One claim that is stuck says nothing about the cluster, and must not hold up its proofs for long.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := p.Volumes.Sync(ctx, p.cluster, p.guest, p.machines); err != nil && !management.Overtaken(err) {
		slog.Warn("cannot keep a cluster's volumes", "cluster", p.cluster.Name, "error", err)
	}
}
