package operation

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/machine/pool"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// The steps of a stop or a start, besides stepControlPlane.
const (
	stepSpec  = "spec"
	stepNodes = "nodes"
)

var stopPlaneStep = crashpoint.Declare("stop", "plane")

func (*Manager) planStop(_ context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation) (userapi.Plan, error) {
	if c.Status.Stopped && c.Spec.Stopped {
		op.Summary = "already stopped"
		return userapi.Plan{}, nil
	}
	op.Summary = "stop"
	op.Step = stepSpec
	op.Hurried = req.Hurried
	return userapi.Plan{Steps: []string{"stop the pods on local machines, and then those machines", "stop the control plane and the router"}}, nil
}

func (m *Manager) planStart(
	ctx context.Context, c *v1.Cluster, _ userapi.OperationRequest, op *v1.Operation,
) (userapi.Plan, error) {
	if !c.Status.Stopped && !c.Spec.Stopped {
		op.Summary = "not stopped"
		return userapi.Plan{}, nil
	}
	op.Summary, op.Step = "start", stepSpec
	return userapi.Plan{Steps: []string{"start the control plane, the router and the local machines"}}, m.Validator.CheckStart(ctx, c)
}

// writeStopped sets spec.stopped. It is the first step of a stop or start that was not requested through the spec.
func (r *run) writeStopped(ctx context.Context, op *v1.Operation, stopped bool, next string) error {
	if op.Step != stepSpec {
		return nil
	}
	if r.cluster.Spec.Stopped != stopped {
		return r.editSpec(ctx, func(s *v1.ClusterSpec) { s.Stopped = stopped })
	}
	enterStep(op, next, "", r.Clock.Now())
	return nil
}

func (r *run) advanceStop(ctx context.Context, op *v1.Operation) (_ []condition.Step, err error) {
	c := r.cluster
	if err := r.writeStopped(ctx, op, true, stepNodes); err != nil {
		return nil, err
	}
	if !c.Status.Stopped {
		c.Status.Stopped = true
		return r.stoppedConditions(), nil // Nothing is stopped before this is saved.
	}
	r.machines, err = r.Management.Machines(ctx, c.Status.ID)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(r.machines, func(m v1.Machine) bool {
		reason := condition.Of(m.Status.Conditions, v1.ConditionReady).Reason
		return reason == v1.ReasonStopping || !m.Leaving() && reason != v1.ReasonStopped
	}); i >= 0 {
		op.Message = "waiting for the pods on " + r.machines[i].Spec.NodeName + " to end"
		return r.stoppedConditions(), nil
	}
	if op.Step == stepNodes {
		if err := r.Volumes.SaveErasable(ctx, c, r.machines); err != nil {
			slog.Warn("cannot record which volumes may be deleted with a stopped cluster, so all would be kept", "cluster", c.Name, "error", err)
		}
		enterStep(op, stepControlPlane, "", r.Clock.Now())
		return r.stoppedConditions(), nil
	}
	if err := stopPlaneStep.Run(func() error { return r.stopPlane(ctx) }); err != nil {
		halt(op, err.Error())
	} else {
		finish(op, v1.OutcomeSucceeded, "")
	}
	return r.stoppedConditions(), nil
}

func (r *run) stopPlane(ctx context.Context) error {
	id := r.cluster.Status.ID
	ranges, err := management.RangesOf(r.cluster)
	if err != nil {
		return err
	}
	return errors.Join(r.Planes.Stop(ctx, id), r.StopRouter(ctx, id, ranges.Nodes))
}

// stayStopped also stops what a concurrent reconciliation may have started again.
func (r *run) stayStopped(ctx context.Context) (_ []condition.Step, err error) {
	r.machines, err = r.Management.Machines(ctx, r.cluster.Status.ID)
	if err != nil {
		return nil, err
	}
	r.cluster.Status.Nodes, r.cluster.Status.LocalNodes = int32(len(r.machines)), pool.CountLocal(r.machines)
	return r.stoppedConditions(), r.stopPlane(ctx)
}

// stoppedConditions removes the health conditions of a stopped cluster, and returns the one that replaces them.
func (r *run) stoppedConditions() []condition.Step {
	c := r.cluster
	for _, kind := range v1.ClusterSteps() {
		if kind != v1.ConditionAccepted && kind != v1.ConditionControlPlaneReady {
			meta.RemoveStatusCondition(&c.Status.Conditions, kind)
		}
	}
	c.Status.ReadyNodes, c.Status.ReadyReplicas = 0, 0
	return []condition.Step{condition.Pending(v1.ConditionControlPlaneReady, v1.ReasonStopped,
		"it keeps its data and addresses; start it with wetdock cluster start "+c.Name)}
}

// advanceStart finishes once the control plane serves, since a joined machine may never come back.
func (r *run) advanceStart(ctx context.Context, op *v1.Operation) ([]condition.Step, error) {
	c := r.cluster
	if err := r.writeStopped(ctx, op, false, stepControlPlane); err != nil {
		return nil, err
	}
	if r.haltStartWithoutCapacity(ctx, op) {
		return r.stoppedConditions(), nil
	}
	if c.Status.Stopped {
		c.Status.Stopped = false
		markRunning(op, "")
		if err := r.Report(ctx, progressOf(op), condition.Pending(v1.ConditionControlPlaneReady, v1.ReasonApplying, "starting")); err != nil {
			return nil, err
		}
	}
	checks, err := r.converge(ctx, controlplane.Target{})
	if err != nil {
		return nil, err
	}
	switch controlPlane := checks[0]; {
	case controlPlane.Done:
		finish(op, v1.OutcomeSucceeded, "")
	case controlPlane.Stalled || controlPlane.Reason == v1.ReasonProgramFails || controlPlane.Reason == v1.ReasonCannotStart:
		halt(op, controlPlane.Message)
	default:
		markRunning(op, controlPlane.Message)
	}
	return checks, nil
}

// haltStartWithoutCapacity halts a start for as long as the host has no capacity for it, and reports whether the cluster stays stopped.
func (r *run) haltStartWithoutCapacity(ctx context.Context, op *v1.Operation) bool {
	if r.cluster.Status.Stopped && r.cluster.Spec.Stopped {
		finish(op, v1.OutcomeFailed, "given up, since spec.stopped was set again")
		return true
	}
	err := r.Validator.CheckStart(ctx, r.cluster)
	if err != nil {
		halt(op, err.Error())
	}
	return err != nil
}

// followSpecStopped begins a stop or a start if the cluster's state differs from spec.stopped.
func (r *run) followSpecStopped(ctx context.Context) error {
	c := r.cluster
	open := c.Status.Operation()
	if c.Spec.Stopped == c.Status.Stopped || open != nil && (open.Outcome != v1.OutcomeHalted || !c.Spec.Stopped) {
		return nil
	}
	op := v1.Operation{Type: v1.OperationStart, Summary: "start", Step: stepControlPlane, RequestedBy: r.editor(ctx, "stopped")}
	if c.Spec.Stopped {
		op.Type, op.Summary, op.Step = v1.OperationStop, "stop", stepNodes
	}
	return r.begin(ctx, op)
}
