package cluster

import (
	"context"
	"fmt"
	"log/slog"

	"k8s.io/apimachinery/pkg/api/equality"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// Report implements operation.Reconciliation.
func (r *reconciliation) Report(ctx context.Context, steps ...condition.Step) error {
	c := r.cluster
	before := condition.Of(c.Status.Conditions, v1.ConditionReady)
	condition.Set(&c.Status.Conditions, c.Generation, readyMessage(c), steps...)
	c.Status.ObservedGeneration = c.Generation
	now := condition.Of(c.Status.Conditions, v1.ConditionReady)
	if now != before && ctx.Err() == nil {
		slog.Info("cluster", "project", c.Namespace, "name", c.Name, "ready", now.Done, "message", now.Message)
	}
	return readyStep.RunIf(now.Done && !before.Done, func() error { return r.Save(ctx) })
}

// Save implements operation.Reconciliation.
func (r *reconciliation) Save(ctx context.Context) error {
	r.cluster.Status.Phase = r.cluster.CurrentPhase()
	if equality.Semantic.DeepEqual(r.saved, r.cluster.Status) {
		return nil
	}
	// The response is decoded into a copy, so that pointers into the status stay valid.
	sent := r.cluster.DeepCopy()
	if err := r.Management.Status().Update(ctx, sent); err != nil {
		return err
	}
	r.cluster.ResourceVersion = sent.ResourceVersion
	r.Operations.PostEvents(ctx, r.cluster, &r.saved, r.inside)
	r.saved = *r.cluster.Status.DeepCopy()
	return nil
}

func readyMessage(c *v1.Cluster) string {
	switch {
	case c.Status.Nodes == 0:
		return "the control plane serves, but nothing can run until the cluster has a node"
	case c.Status.Accepted.Network.CNI == v1.CNINone:
		return fmt.Sprintf("%d of %[1]d nodes admitted; the pod network is left to your own plugin", c.Status.Nodes)
	}
	return fmt.Sprintf("%d of %[1]d nodes ready", c.Status.Nodes)
}
