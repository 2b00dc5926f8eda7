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

// stop stops a local machine with its cluster. A joined one keeps running, but cannot be observed.
func (r *reconciliation) stop(ctx context.Context) error {
	status := &r.machine.Status
	reason := condition.Of(status.Conditions, v1.ConditionReady).Reason
	op := r.cluster.Status.Operation()
	stopped := reason == v1.ReasonStopped || reason == v1.ReasonHoldsVolumes && op == nil
	if !stopped && reason != v1.ReasonStopping {
		status.Conditions, status.Tunnel = nil, nil
	}
	if r.machine.Spec.Type == v1.MachineLocal {
		// This does not wait for the pods, so that any number of machines stop at the same time.
		if op != nil && !op.Hurried && r.Clock.Since(op.StepStarted.Time) < sandbox.MachineGrace {
			if running, err := r.Driver.Stop(ctx, r.machine, true); running && err == nil {
				return r.report(ctx, condition.Pending(v1.ConditionReady, v1.ReasonStopping, "its pods are ending"))
			}
		}
		err := stopStep.RunIf(!stopped, func() error {
			_, err := r.Driver.Stop(ctx, r.machine, false)
			return err
		})
		if err != nil {
			return errors.Join(err, r.report(ctx, condition.Pending(v1.ConditionReady, v1.ReasonStopping, err.Error())))
		}
	}
	return r.report(ctx, condition.Pending(v1.ConditionReady, v1.ReasonStopped, "its cluster is stopped"))
}
