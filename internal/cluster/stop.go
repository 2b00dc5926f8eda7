package cluster

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// The steps of a stop or a start, besides stepControlPlane.
const (
	stepSpec  = "spec"
	stepNodes = "nodes"
)

var stopPlaneStep = crashpoint.Declare("stop", "plane")

func (*Reconciler) planStop(_ context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation) (userapi.Plan, error) {
	if c.Status.Stopped && c.Spec.Stopped {
		op.Summary = "already stopped"
		return userapi.Plan{}, nil
	}
	op.Summary, op.Step, op.Hurried = "stop", stepSpec, req.Hurried
	return userapi.Plan{Steps: []string{"end the pods on local machines, and then those machines", "end the control plane and the router"}}, nil
}

func (r *Reconciler) planStart(ctx context.Context, c *v1.Cluster, _ userapi.OperationRequest, op *v1.Operation) (userapi.Plan, error) {
	if !c.Status.Stopped && !c.Spec.Stopped {
		op.Summary = "not stopped"
		return userapi.Plan{}, nil
	}
	op.Summary, op.Step = "start", stepSpec
	return userapi.Plan{Steps: []string{"start the control plane, the router and the local machines"}}, r.checkStart(ctx, c)
}

// writeStopped is the first step of an operation that did not come from the spec.
func (p *pass) writeStopped(ctx context.Context, op *v1.Operation, stopped bool, next string) error {
	if op.Step != stepSpec {
		return nil
	}
	if p.cluster.Spec.Stopped != stopped {
		return p.editSpec(ctx, func(s *v1.ClusterSpec) { s.Stopped = stopped })
	}
	reach(op, next, "", p.Clock.Now())
	return nil
}

func (p *pass) advanceStop(ctx context.Context, op *v1.Operation) (_ []condition.Step, err error) {
	c := p.cluster
	if err := p.writeStopped(ctx, op, true, stepNodes); err != nil {
		return nil, err
	}
	if !c.Status.Stopped {
		c.Status.Stopped = true
		return p.unproven(), nil // Nothing ends before this is on record.
	}
	if p.machines, err = p.Records.Machines(ctx, c.Status.ID); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(p.machines, func(m v1.Machine) bool {
		reason := condition.Of(m.Status.Conditions, v1.ConditionReady).Reason
		return reason == v1.ReasonStopping || !m.Leaving() && reason != v1.ReasonStopped
	}); i >= 0 {
		op.Message = "waiting for the pods on " + p.machines[i].Spec.NodeName + " to end"
		return p.unproven(), nil
	}
	if op.Step == stepNodes {
		if err := p.Volumes.NoteStop(ctx, c, p.machines); err != nil {
			slog.Warn("cannot note which volumes may go with a stopped cluster, so all would be kept", "cluster", c.Name, "error", err)
		}
		reach(op, stepControlPlane, "", p.Clock.Now())
		return p.unproven(), nil
	}
	if err := stopPlaneStep.Run(func() error { return p.stopPlane(ctx) }); err != nil {
		halt(op, err.Error())
	} else {
		finish(op, v1.OutcomeSucceeded, "")
	}
	return p.unproven(), nil
}

func (p *pass) stopPlane(ctx context.Context) error {
	id := p.cluster.Status.ID
	ranges, err := management.RangesOf(p.cluster)
	if err != nil {
		return err
	}
	p.Guests.Close(id)
	return errors.Join(p.Runner.Stop(ctx, id), p.Host.StopRouter(ctx, id, ranges.Nodes))
}

// stayStopped also ends what a pass that was already under way may have started again.
func (p *pass) stayStopped(ctx context.Context) (_ []condition.Step, err error) {
	if p.machines, err = p.Records.Machines(ctx, p.cluster.Status.ID); err != nil {
		return nil, err
	}
	p.cluster.Status.Nodes, _, p.cluster.Status.LocalNodes = count(p.machines)
	return p.unproven(), p.stopPlane(ctx)
}

// unproven drops the proofs of a cluster that is stopped, and returns what stands for them.
func (p *pass) unproven() []condition.Step {
	c := p.cluster
	for _, kind := range v1.ClusterSteps() {
		if kind != v1.ConditionAccepted && kind != v1.ConditionControlPlaneReady {
			meta.RemoveStatusCondition(&c.Status.Conditions, kind)
		}
	}
	c.Status.ReadyNodes, c.Status.ReadyReplicas = 0, 0
	return []condition.Step{condition.Pending(v1.ConditionControlPlaneReady, v1.ReasonStopped, "it keeps its data and addresses; start it with wetdock cluster start "+c.Name)}
}

// advanceStart ends once the control plane serves, since a joined machine may never come back.
func (p *pass) advanceStart(ctx context.Context, op *v1.Operation) ([]condition.Step, error) {
	c := p.cluster
	if err := p.writeStopped(ctx, op, false, stepControlPlane); err != nil {
		return nil, err
	}
	if p.holdStart(ctx, op) {
		return p.unproven(), nil
	}
	if c.Status.Stopped {
		c.Status.Stopped = false
		proceed(op, "")
		if err := p.report(ctx, progressOf(op), condition.Pending(v1.ConditionControlPlaneReady, "Applying", "starting")); err != nil {
			return nil, err
		}
	}
	proofs, err := p.run(ctx)
	if err != nil {
		return nil, err
	}
	switch controlPlane := proofs[0]; {
	case controlPlane.Done:
		finish(op, v1.OutcomeSucceeded, "")
	case controlPlane.Stalled || controlPlane.Reason == "ProgramFails" || controlPlane.Reason == "CannotStart":
		halt(op, controlPlane.Message)
	default:
		proceed(op, controlPlane.Message)
	}
	return proofs, nil
}
