package pool

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

var routerStep = crashpoint.Declare("create", "router")

// CountLocal counts the local machines.
func CountLocal(machines []v1.Machine) (n int32) {
	for i := range machines {
		if machines[i].Spec.Type == v1.MachineLocal {
			n++
		}
	}
	return n
}

// scale brings the number of local machines to the accepted spec's. It returns the volumes that keep machines from being deleted.
// It leaves such a machine alone, so that scaling up again undoes everything.
func (r *Reconciler) scale(ctx context.Context, c *v1.Cluster, cached []v1.Machine) (withheld loss.Volumes, err error) {
	want, local := c.Status.Accepted.Nodes, CountLocal(cached)
	if want > 0 || local > 0 {
		ranges, err := management.RangesOf(c)
		if err != nil {
			return nil, err
		}
		if err := routerStep.RunIf(local == 0, func() error { return r.EnsureRouter(ctx, c.Status.ID, ranges.Nodes) }); err != nil {
			return nil, fmt.Errorf("set up the router: %w", err)
		}
	}
	if local == want && len(deleted(cached)) == 0 {
		return nil, nil
	}
	// The cache may not show the last reconciliation's changes yet.
	machines, err := r.Management.UncachedMachines(ctx, c.Status.ID)
	if err != nil {
		return nil, err
	}
	held, err := r.heldVolumes(ctx, machines)
	if err != nil {
		return nil, err
	}
	awaited, err := r.Volumes.AwaitedNodes(ctx, c)
	if err != nil {
		return nil, err
	}
	add, surplus := decideScale(c, int(want), machines, held, awaited...)
	if c.Spec.Nodes > want {
		// A newer spec takes the scale-down back. It may not be accepted yet, and the consent may not have expired yet.
		_, surplus = decideScale(c, int(c.Spec.Nodes), machines, held)
	}
	for _, name := range add {
		if _, err := r.Management.AddMachine(ctx, c, name, v1.MachineLocal, runtime.GOARCH); err != nil {
			return nil, fmt.Errorf("add %s: %w", name, err)
		}
	}
	for i := range surplus {
		if len(held[surplus[i].Spec.ID].WithoutConsent(c)) > 0 {
			continue
		}
		if err := r.Management.DeleteMachine(ctx, &surplus[i], false); err != nil {
			return nil, fmt.Errorf("remove %s: %w", surplus[i].Spec.NodeName, err)
		}
	}
	return held.on(append(surplus, deleted(machines)...)).WithoutConsent(c), nil
}

// decideScale names the local machines to add, or picks those that are too many. Those without volumes go first,
// then those whose volumes are given up, and among equals the highest numbers. New ones take the awaited names first.
func decideScale(c *v1.Cluster, want int, machines []v1.Machine, held volumesByMachine, awaited ...string) (add []string, surplus []v1.Machine) {
	taken := map[string]bool{}
	var local []v1.Machine
	leaving := 0
	for _, m := range machines {
		taken[m.Spec.NodeName] = true
		switch {
		case m.Spec.Type != v1.MachineLocal:
		case m.DeletionTimestamp != nil:
			leaving++
		default:
			local = append(local, m)
		}
	}
	// A replacement waits for the machine that it replaces, and so can take over its name.
	for n := 0; len(local)+leaving+len(add) < want; n++ {
		name := fmt.Sprintf("%s-%d", c.Name, n+1-len(awaited))
		if n < len(awaited) {
			name = awaited[n]
		}
		if !taken[name] {
			add, taken[name] = append(add, name), true
		}
	}
	valueOf := func(m v1.Machine) int {
		return min(len(held[m.Spec.ID]), 1) + min(len(held[m.Spec.ID].WithoutConsent(c)), 1)
	}
	slices.SortFunc(local, func(a, b v1.Machine) int {
		return cmp.Or(cmp.Compare(valueOf(b), valueOf(a)), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return add, local[min(want, len(local)):]
}
