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
	"github.com/wetdock/wetdock/internal/guest"
	"github.com/wetdock/wetdock/internal/records"
	"github.com/wetdock/wetdock/internal/wire"
)

// decideScale names the local machines to add, or picks those to remove: the newest names first.
func decideScale(cluster string, want int, machines []v1.Machine) (add []string, remove []v1.Machine) {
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
	// A replacement waits for the machine that it replaces, and so takes over its name.
	for n := 1; len(local)+leaving+len(add) < want; n++ {
		if name := fmt.Sprintf("%s-%d", cluster, n); !taken[name] {
			add = append(add, name)
		}
	}
	slices.SortFunc(local, func(a, b v1.Machine) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return add, local[min(want, len(local)):]
}

func (p *pass) scale(ctx context.Context) error {
	c := p.cluster
	want := int(c.Status.Accepted.Nodes)
	if _, _, local := count(p.machines); want > 0 || local > 0 {
		if err := routerStep.RunIf(local == 0, func() error { return p.Host.EnsureRouter(ctx, c.Status.ID, p.ranges.Nodes) }); err != nil {
			return fmt.Errorf("set up the router: %w", err)
		}
	}
	if add, remove := decideScale(c.Name, want, p.machines); len(add)+len(remove) == 0 {
		return nil
	}
	// The cache may not show the last pass's work yet.
	machines, err := p.Records.FreshMachines(ctx, c.Status.ID)
	if err != nil {
		return err
	}
	add, remove := decideScale(c.Name, want, machines)
	for _, name := range add {
		if _, err := p.Records.AddMachine(ctx, c, name, v1.MachineLocal, runtime.GOARCH); err != nil {
			return fmt.Errorf("add %s: %w", name, err)
		}
	}
	for i := range remove {
		if err := p.Records.DeleteMachine(ctx, &remove[i], false); err != nil {
			return fmt.Errorf("remove %s: %w", remove[i].Spec.NodeName, err)
		}
	}
	return nil
}

// sweepNodes removes the Nodes whose machines went while the API server could not be told.
func (p *pass) sweepNodes(ctx context.Context) error {
	var nodes corev1.NodeList
	if err := p.guest.List(ctx, &nodes); err != nil {
		return err
	}
	for i := range nodes.Items {
		node := &nodes.Items[i]
		id := node.Annotations[guest.MachineAnnotation]
		if id == "" || slices.ContainsFunc(p.machines, func(m v1.Machine) bool { return m.Spec.ID == id }) {
			continue
		}
		if _, err := p.Records.Machine(ctx, wire.Identity{ClusterID: p.cluster.Status.ID, MachineID: id}); !errors.Is(err, records.ErrGone) {
			continue
		}
		// The cache may still show a Node whose name a new machine has taken.
		if err := p.guest.Fresh.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil || node.Annotations[guest.MachineAnnotation] != id {
			continue
		}
		if err := p.guest.RemoveNode(ctx, node.Name); err != nil {
			return err
		}
	}
	return nil
}
