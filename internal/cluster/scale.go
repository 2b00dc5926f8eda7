package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume/loss"
	"github.com/wetdock/wetdock/internal/wire"
)

// decideScale names the local machines to add, or picks those that are too many. Those without volumes go first,
// then those whose volumes are given up, and among equals the highest numbers. New ones take the awaited names first.
func decideScale(c *v1.Cluster, want int, machines []v1.Machine, held holdings, awaited ...string) (add []string, surplus []v1.Machine) {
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
	worth := func(m v1.Machine) int {
		return min(len(held[m.Spec.ID]), 1) + min(len(held[m.Spec.ID].Withheld(c)), 1)
	}
	slices.SortFunc(local, func(a, b v1.Machine) int {
		return cmp.Or(cmp.Compare(worth(b), worth(a)), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return add, local[min(want, len(local)):]
}

// scale returns the volumes for which machines that are to go wait. Such a machine is left alone, so scaling up again undoes all.
func (p *pass) scale(ctx context.Context) (withheld loss.Volumes, err error) {
	c := p.cluster
	want := int(c.Status.Accepted.Nodes)
	_, _, local := count(p.machines)
	if want > 0 || local > 0 {
		if err := routerStep.RunIf(local == 0, func() error { return p.Host.EnsureRouter(ctx, c.Status.ID, p.ranges.Nodes) }); err != nil {
			return nil, fmt.Errorf("set up the router: %w", err)
		}
	}
	if int(local) == want && len(deleted(p.machines)) == 0 {
		return nil, nil
	}
	// The cache may not show the last pass's work yet.
	machines, err := p.Records.FreshMachines(ctx, c.Status.ID)
	if err != nil {
		return nil, err
	}
	held, err := p.holdings(ctx, machines)
	if err != nil {
		return nil, err
	}
	awaited, err := p.Volumes.AwaitedNodes(ctx, c)
	if err != nil {
		return nil, err
	}
	add, surplus := decideScale(c, want, machines, held, awaited...)
	for _, name := range add {
		if _, err := p.Records.AddMachine(ctx, c, name, v1.MachineLocal, runtime.GOARCH); err != nil {
			return nil, fmt.Errorf("add %s: %w", name, err)
		}
	}
	for i := range surplus {
		if len(held[surplus[i].Spec.ID].Withheld(c)) > 0 {
			continue
		}
		if err := p.Records.DeleteMachine(ctx, &surplus[i], false); err != nil {
			return nil, fmt.Errorf("remove %s: %w", surplus[i].Spec.NodeName, err)
		}
	}
	for i := range p.machines {
		if len(held[p.machines[i].Spec.ID].Withheld(c)) > 0 {
			p.machines[i].DeletionTimestamp = nil // To the rest of this pass, a machine that waits is one like any other.
		}
	}
	return held.on(append(surplus, deleted(machines)...)).Withheld(c), nil
}

// judgeHeld names what keeps the nodes from being as wanted until someone acts, if that is a matter of data.
func judgeHeld(c *v1.Cluster, machines []v1.Machine, withheld loss.Volumes) (_ condition.Step, stalled bool) {
	if len(withheld) > 0 {
		message := withheld.Waiting(c)
		if _, _, local := count(machines); local > c.Status.Accepted.Nodes {
			message += " (to keep the nodes instead, scale the cluster back up)"
		}
		return condition.Stalled(v1.ConditionNodesReady, v1.ReasonHoldsVolumes, message), true
	}
	for i := range machines {
		if node := condition.Of(machines[i].Status.Conditions, v1.ConditionNodeReady); node.Reason == v1.ReasonDataLost && machines[i].DeletionTimestamp == nil {
			return condition.Stalled(v1.ConditionNodesReady, node.Reason, machines[i].Spec.NodeName+": "+node.Message), true
		}
	}
	return condition.Step{}, false
}

// sweepNodes removes the Nodes whose machines went while the API server could not be told.
func (p *pass) sweepNodes(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := p.guest.List(ctx, &nodes); err != nil {
		return err
	}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		id := node.Annotations[v1.MachineAnnotation]
		if id == "" || slices.ContainsFunc(p.machines, func(m v1.Machine) bool { return m.Spec.ID == id }) {
			continue
		}
		if _, err := p.Records.Machine(ctx, wire.Identity{ClusterID: p.cluster.Status.ID, MachineID: id}); !errors.Is(err, management.ErrGone) {
			continue
		}
		// The cache may still show a Node whose name a new machine has taken.
		if err := p.guest.Fresh.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil || node.Annotations[v1.MachineAnnotation] != id {
			continue
		}
		if err := p.guest.RemoveNode(ctx, node.Name); err != nil {
			return err
		}
	}
	return nil
}
