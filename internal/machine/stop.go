package machine

import (
	"context"
	"errors"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
)

var stopStep = crashpoint.Declare("stop", "machine")

// stop ends a local machine with its cluster. A joined one runs on, but nothing is known of it.
func (p *pass) stop(ctx context.Context) error {
	status := &p.machine.Status
	reason := condition.Of(status.Conditions, v1.ConditionReady).Reason
	op := p.cluster.Status.Operation()
	stopped := reason == v1.ReasonStopped || reason == v1.ReasonHoldsVolumes && op == nil
	if !stopped && reason != v1.ReasonStopping {
		status.Conditions, status.Tunnel = nil, nil
	}
	if id := p.machine.Spec.ID; p.machine.Spec.Type == v1.MachineLocal {
		// The pods take their time while this returns, so that all machines stop at once however many they are.
		if op != nil && !op.Hurried && p.Clock.Since(op.StepStarted.Time) < sandbox.MachineGrace {
			if running, err := p.Driver.AskToStop(id); running && err == nil {
				return p.report(ctx, condition.Pending(v1.ConditionReady, v1.ReasonStopping, "its pods are ending"))
			}
		}
		if err := stopStep.RunIf(!stopped, func() error { return p.Driver.KillMachine(ctx, id) }); err != nil {
			return errors.Join(err, p.report(ctx, condition.Pending(v1.ConditionReady, v1.ReasonStopping, err.Error())))
		}
	}
	return p.report(ctx, condition.Pending(v1.ConditionReady, v1.ReasonStopped, "its cluster is stopped"))
}
