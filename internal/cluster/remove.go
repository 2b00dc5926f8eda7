package cluster

import (
	"context"
	"fmt"
	"net/netip"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/condition"
)

// remove never needs the cluster's own API. Each step may be repeated, and the record goes last.
func (p *pass) remove(ctx context.Context) error {
	c := p.cluster
	if !controllerutil.ContainsFinalizer(c, v1.Finalizer) {
		return nil
	}
	if c.Status.ID != "" {
		nodes, _ := netip.ParsePrefix(c.Status.Network.NodeRange) // A refused cluster has none.
		for _, step := range []struct {
			name string
			run  func() error
		}{
			{"closing the load balancers", func() error { return p.CloseBalancers(ctx, c) }},
			{"removing the machines", func() error { return p.removeMachines(ctx) }},
			{"removing the router", func() error { return p.Host.Remove(ctx, c.Status.ID, nodes) }},
			{"removing the control plane", func() error {
				p.Guests.Close(c.Status.ID)
				return p.Runner.Remove(ctx, c.Status.ID)
			}},
			{"removing the credentials", func() error { return p.Records.RemoveSecrets(ctx, c) }},
		} {
			if err := step.run(); err != nil {
				return p.report(ctx, condition.Pending(v1.ConditionReady, "Deleting", step.name+": "+err.Error()))
			}
		}
	}
	controllerutil.RemoveFinalizer(c, v1.Finalizer)
	return p.Records.Update(ctx, c)
}

func (p *pass) removeMachines(ctx context.Context) error {
	machines, err := p.Records.FreshMachines(ctx, p.cluster.Status.ID)
	if err != nil || len(machines) == 0 {
		return err
	}
	for i := range machines {
		if machines[i].DeletionTimestamp == nil {
			if err := client.IgnoreNotFound(p.Records.Delete(ctx, &machines[i])); err != nil {
				return err
			}
		}
	}
	return fmt.Errorf("%d left", len(machines))
}
