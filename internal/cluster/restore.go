package cluster

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// The stages of a restore. Until restoreSwap, the cluster is as it was.
const (
	restoreBackup  = "backup"
	restorePrepare = "prepare"
	restoreSwap    = "replace data"
	restoreStart   = "control plane"
	restoreNodes   = "nodes"
)

const (
	// restorePatience is how long the control plane, and then the nodes, get to come back.
	restorePatience = 3 * time.Minute
	// restoreRetry is the pause between attempts for a cluster that has no data to go on with.
	restoreRetry = 15 * time.Second
)

var (
	restoreStageStep   = crashpoint.Declare("restore", "stage")
	restoreSwapStep    = crashpoint.Declare("restore", "swap")
	restoreRecordStep  = crashpoint.Declare("restore", "record")
	restoreDiscardStep = crashpoint.Declare("restore", "discard")
)

func (p *pass) advanceRestore(ctx context.Context, op *v1.Operation) ([]condition.Step, error) {
	c := p.cluster
	waiting := []condition.Step{condition.Pending(v1.ConditionControlPlaneReady, "Applying", "waiting for the restored data")}
	move := func(stage, message string) error {
		reach(op, stage, message, p.Clock.Now())
		return restoreRecordStep.Run(func() error { return p.report(ctx, progressOf(op), waiting[0]) })
	}
	if op.Step == restoreBackup || op.Step == restorePrepare || op.Step == restoreSwap {
		if err := p.confirm(ctx); err != nil {
			return nil, err
		}
	}
	if op.Step == restoreBackup {
		if err := p.backUpBeforeRestore(ctx, op); err != nil || op.Open() {
			return waiting, err
		}
		return p.resume(ctx)
	}
	if op.Step == restorePrepare {
		if op.Outcome == v1.OutcomeHalted && (op.Restore.Backup == "" || p.Clock.Since(op.StepStarted.Time) < restoreRetry) {
			return waiting, nil
		}
		switch err := restoreStageStep.Run(func() error { return p.stage(ctx, op.Restore) }); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && !p.hasData(ctx):
			reach(op, restorePrepare, err.Error()+"; it is tried again, and wetdock backup restore takes another backup", p.Clock.Now())
			op.Outcome = v1.OutcomeHalted
			return waiting, nil
		case err != nil:
			finish(op, v1.OutcomeFailed, err.Error()+"; nothing was changed")
			return p.resume(ctx)
		}
		if err := move(restoreSwap, "stopping the control plane"); err != nil {
			return nil, err
		}
	}
	if op.Step == restoreSwap {
		// What the service remembers of the cluster's objects is about to be untrue.
		p.Guests.Close(c.Status.ID)
		if err := restoreSwapStep.Run(func() error { return p.Runner.Swap(ctx, c.Status.ID) }); err != nil {
			op.Message = err.Error()
			return waiting, nil //nolint:nilerr // The status tells, and the next pass tries again.
		}
		c.Status.Version = op.Restore.Version
		if err := move(restoreStart, "starting the control plane"); err != nil {
			return nil, err
		}
	}
	if op.Restore.RollsBack && op.Step == restoreStart {
		if err := p.rollSpecBack(ctx, op.Restore); err != nil {
			return nil, err
		}
	}
	proofs, err := p.resume(ctx)
	if err != nil {
		return nil, err
	}
	if message, done := judgeRestore(op, proofs, c.Status.Stopped, p.Clock.Now()); done {
		if err := restoreDiscardStep.Run(func() error { return p.Runner.Discard(ctx, c.Status.ID) }); err != nil {
			return nil, err
		}
		if n := op.Restore.SuspendedCronJobs; n > 0 {
			message = strings.TrimPrefix(message+"; "+suspensionNote(n), "; ")
		}
		finish(op, v1.OutcomeSucceeded, message)
	}
	return proofs, nil
}

// hasData says no when in doubt, which only has the restore tried again.
func (p *pass) hasData(ctx context.Context) bool {
	has, err := p.Runner.HasData(ctx, p.cluster.Status.ID)
	return has && err == nil
}

// confirm ends a pass whose record the cache is late with, which could have the data replaced twice.
func (p *pass) confirm(ctx context.Context) error {
	return p.Records.Status().Update(ctx, p.cluster.DeepCopy(), client.DryRunAll)
}

func (p *pass) resume(ctx context.Context) ([]condition.Step, error) {
	if p.cluster.Status.Stopped {
		return p.stayStopped(ctx)
	}
	return p.run(ctx)
}

// judgeRestore moves op on by the cluster's proofs, and tells when it is done. A machine that is off holds it up only for a while.
func judgeRestore(op *v1.Operation, proofs []condition.Step, stopped bool, now time.Time) (message string, done bool) {
	i := slices.IndexFunc(proofs, func(s condition.Step) bool { return !s.Done })
	late := now.Sub(op.StepStarted.Time) > restorePatience
	switch {
	case i < 0, stopped:
		return "", true
	case op.Step == restoreStart && proofs[i].Type == v1.ConditionControlPlaneReady:
		if op.Message = proofs[i].Message; late {
			op.Outcome, op.Message = v1.OutcomeHalted, op.Message+"; mend that, or restore another backup"
		}
	case op.Step == restoreStart:
		reach(op, restoreNodes, proofs[i].Message, now)
	case late:
		return "the data is restored, but the cluster is not ready yet: " + proofs[i].Message, true
	default:
		op.Message = proofs[i].Message
	}
	return "", false
}

// rollSpecBack keeps the spec from asking again for the upgrade that the restore undoes.
func (p *pass) rollSpecBack(ctx context.Context, r *v1.Restore) error {
	c := p.cluster
	var then *v1.ClusterSpec
	if b, err := p.Backups.Find(ctx, c.Namespace, r.Backup); err == nil {
		then = b.Status.ClusterSpec
	}
	want := rolledBack(c.Spec, then, r.Version)
	if equality.Semantic.DeepEqual(want, c.Spec) {
		return nil
	}
	return p.editSpec(ctx, func(spec *v1.ClusterSpec) { *spec = want })
}

// rolledBack also takes the gates and plugins of the time, if they are known: each version has its own.
func rolledBack(spec v1.ClusterSpec, then *v1.ClusterSpec, version string) v1.ClusterSpec {
	if spec.Channel != "" {
		spec.Upgrades.Paused = true
	} else if spec.Version != "" {
		spec.Version = version
	}
	if then != nil {
		spec.FeatureGates, spec.AdmissionPlugins, spec.ExtraAPIs = then.FeatureGates, then.AdmissionPlugins, then.ExtraAPIs
	}
	return spec
}
