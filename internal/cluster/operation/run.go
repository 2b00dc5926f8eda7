package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

var (
	beginStep = crashpoint.Declare("operation", "begin")
	specStep  = crashpoint.Declare("operation", "spec")
)

// Reconciliation is what an operation needs of the Cluster's reconciliation that it runs in.
type Reconciliation interface {
	// Converge brings the cluster in line with its accepted spec and target, and checks its health.
	Converge(ctx context.Context, target controlplane.Target) (Observed, error)
	// Report sets conditions, and saves the status.
	Report(ctx context.Context, steps ...condition.Step) error
	// Save writes the status if it has changed.
	Save(ctx context.Context) error
}

// Observed is what Converge has found.
type Observed struct {
	// Health holds the health checks, the control plane's first.
	Health   []condition.Step
	Machines []v1.Machine
	Plane    controlplane.State
}

// run is one call of Advance.
type run struct {
	*Manager
	Reconciliation
	cluster *v1.Cluster
	// These are set by converge.
	machines []v1.Machine
	plane    controlplane.State
}

// Advance converges a cluster whose spec was accepted, advances its operation if it has one, and returns its conditions.
// An operation's progress comes before the health checks.
func (m *Manager) Advance(ctx context.Context, c *v1.Cluster, in Reconciliation) ([]condition.Step, error) {
	r := &run{Manager: m, Reconciliation: in, cluster: c}
	if err := r.beginFirstRestore(ctx); err != nil {
		return nil, err
	}
	if !restoring(c) {
		if err := r.followSpecStopped(ctx); err != nil {
			return nil, err
		}
	}
	op := c.Status.Operation()
	if op == nil {
		return r.withoutOperation(ctx)
	}
	h, ok := handlerOf(op.Type)
	if !ok {
		return nil, errors.New("its operation was begun by a newer wetdock; run that one")
	}
	checks, err := h.advance(r, ctx, op)
	switch {
	case op.Open():
		return append([]condition.Step{progressOf(op)}, checks...), err
	case op.Outcome == v1.OutcomeFailed:
		// The checks describe the failed attempt, which the spec may still ask for.
		return append([]condition.Step{condition.Pending(v1.ConditionSettled, v1.Reason(op.Outcome), op.Message)}, checks...), err
	}
	return append(checks, settled), err
}

func (r *run) withoutOperation(ctx context.Context) ([]condition.Step, error) {
	if r.cluster.Status.Stopped {
		checks, err := r.stayStopped(ctx)
		return append(checks, settled), err
	}
	checks, err := r.converge(ctx, controlplane.Target{})
	if err != nil {
		return nil, err
	}
	version, err := r.followVersion(ctx, checks[0])
	if checks[0].Done {
		return append([]condition.Step{version}, checks...), err
	}
	return append(checks, version), err
}

func (r *run) converge(ctx context.Context, target controlplane.Target) ([]condition.Step, error) {
	observed, err := r.Converge(ctx, target)
	r.machines, r.plane = observed.Machines, observed.Plane
	return observed.Health, err
}

func (r *run) begin(ctx context.Context, op v1.Operation) error {
	addToStatus(r.cluster, op, r.Clock.Now())
	return beginStep.Run(func() error { return r.Save(ctx) })
}

// specManager keeps the service's edits apart from those of the manager "wetdock", which wetdock up -f attributes to an earlier file.
const specManager = client.FieldOwner("wetdock-service")

// errSpecEdited aborts a reconciliation that has made its own copy of the Cluster stale.
var errSpecEdited = fmt.Errorf("the spec has changed: %w", context.Canceled)

// editSpec records in the spec what an operation has done, and aborts the reconciliation. The next one accepts the new spec.
func (r *run) editSpec(ctx context.Context, edit func(*v1.ClusterSpec)) error {
	sent := r.cluster.DeepCopy()
	edit(&sent.Spec)
	return cmp.Or(specStep.Run(func() error {
		return r.Management.Patch(ctx, sent, client.MergeFromWithOptions(r.cluster, client.MergeFromWithOptimisticLock{}), specManager)
	}), errSpecEdited)
}
