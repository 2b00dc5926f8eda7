package operation

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// The steps of a restore. Before restoreSwap, the cluster is unchanged.
const (
	restoreBackup  = "backup"
	restorePrepare = "prepare"
	restoreSwap    = "replace data"
	restoreStart   = "control plane"
	restoreNodes   = "nodes"
)

const (
	// restoreTimeout is how long the control plane, and then the nodes, get to come back.
	restoreTimeout = 3 * time.Minute
	// restoreRetryInterval is the delay between attempts for a cluster that has no data to fall back on.
	restoreRetryInterval = 15 * time.Second
)

var (
	restoreStageStep   = crashpoint.Declare("restore", "stage")
	restoreSwapStep    = crashpoint.Declare("restore", "swap")
	restoreRecordStep  = crashpoint.Declare("restore", "record")
	restoreDiscardStep = crashpoint.Declare("restore", "discard")
)

func (r *run) advanceRestore(ctx context.Context, op *v1.Operation) ([]condition.Step, error) {
	c := r.cluster
	waiting := []condition.Step{condition.Pending(v1.ConditionControlPlaneReady, v1.ReasonApplying, "waiting for the restored data")}
	move := func(stage, message string) error {
		enterStep(op, stage, message, r.Clock.Now())
		return restoreRecordStep.Run(func() error { return r.Report(ctx, progressOf(op), waiting[0]) })
	}
	if op.Step == restoreBackup || op.Step == restorePrepare || op.Step == restoreSwap {
		if err := r.failIfStale(ctx); err != nil {
			return nil, err
		}
	}
	if op.Step == restoreBackup {
		if err := r.backUpBeforeRestore(ctx, op); err != nil || op.Open() {
			return waiting, err
		}
		return r.runOrStayStopped(ctx)
	}
	if op.Step == restorePrepare {
		if op.Outcome == v1.OutcomeHalted && (op.Restore.Backup == "" || r.Clock.Since(op.StepStarted.Time) < restoreRetryInterval) {
			return waiting, nil
		}
		switch err := restoreStageStep.Run(func() error { return r.stage(ctx, op.Restore) }); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case err != nil && !r.hasData(ctx):
			enterStep(op, restorePrepare, err.Error()+"; it is tried again, and wetdock backup restore takes another backup", r.Clock.Now())
			op.Outcome = v1.OutcomeHalted
			return waiting, nil
		case err != nil:
			finish(op, v1.OutcomeFailed, err.Error()+"; nothing was changed")
			return r.runOrStayStopped(ctx)
		}
		if err := move(restoreSwap, "stopping the control plane"); err != nil {
			return nil, err
		}
	}
	if op.Step == restoreSwap {
		if err := restoreSwapStep.Run(func() error { return r.Planes.Swap(ctx, c.Status.ID) }); err != nil {
			op.Message = err.Error()
			return waiting, nil //nolint:nilerr // The status reports it, and the next reconciliation tries again.
		}
		c.Status.Version = op.Restore.Version
		if err := move(restoreStart, "starting the control plane"); err != nil {
			return nil, err
		}
	}
	if op.Restore.RollsBack && op.Step == restoreStart {
		if err := r.rollSpecBack(ctx, op.Restore); err != nil {
			return nil, err
		}
	}
	checks, err := r.runOrStayStopped(ctx)
	if err != nil {
		return nil, err
	}
	if message, done := followRestoredCluster(op, checks, c.Status.Stopped, r.Clock.Now()); done {
		if err := restoreDiscardStep.Run(func() error { return r.Planes.Runner.Discard(ctx, c.Status.ID) }); err != nil {
			return nil, err
		}
		if n := op.Restore.SuspendedCronJobs; n > 0 {
			message = strings.TrimPrefix(message+"; "+suspensionNote(n), "; ")
		}
		finish(op, v1.OutcomeSucceeded, message)
	}
	return checks, nil
}

// hasData returns false after an error, which only causes the restore to be retried.
func (r *run) hasData(ctx context.Context) bool {
	has, err := r.Planes.Runner.HasData(ctx, r.cluster.Status.ID)
	return has && err == nil
}

// failIfStale aborts a reconciliation that has read an outdated Cluster from the cache, and so could replace the data twice.
func (r *run) failIfStale(ctx context.Context) error {
	return r.Management.Status().Update(ctx, r.cluster.DeepCopy(), client.DryRunAll)
}

func (r *run) runOrStayStopped(ctx context.Context) ([]condition.Step, error) {
	if r.cluster.Status.Stopped {
		return r.stayStopped(ctx)
	}
	return r.converge(ctx, controlplane.Target{})
}

// followRestoredCluster advances op according to the cluster's health, and reports whether op is done.
// An offline machine delays it by restoreTimeout at most.
func followRestoredCluster(op *v1.Operation, checks []condition.Step, stopped bool, now time.Time) (message string, done bool) {
	i := slices.IndexFunc(checks, func(s condition.Step) bool { return !s.Done })
	late := now.Sub(op.StepStarted.Time) > restoreTimeout
	switch {
	case i < 0, stopped:
		return "", true
	case op.Step == restoreStart && checks[i].Type == v1.ConditionControlPlaneReady:
		op.Message = checks[i].Message
		if late {
			halt(op, op.Message+"; fix that, or restore another backup")
		}
	case op.Step == restoreStart:
		enterStep(op, restoreNodes, checks[i].Message, now)
	case late:
		return "the data is restored, but the cluster is not ready yet: " + checks[i].Message, true
	default:
		op.Message = checks[i].Message
	}
	return "", false
}

// rollSpecBack keeps the spec from asking again for the upgrade that the restore undoes.
func (r *run) rollSpecBack(ctx context.Context, restore *v1.Restore) error {
	c := r.cluster
	var then *v1.ClusterSpec
	if b, err := r.Backups.Find(ctx, c.Namespace, restore.Backup); err == nil {
		then = b.Status.ClusterSpec
	}
	want := rolledBackSpec(c.Spec, then, restore.Version)
	if equality.Semantic.DeepEqual(want, c.Spec) {
		return nil
	}
	return r.editSpec(ctx, func(spec *v1.ClusterSpec) { *spec = want })
}

// rolledBackSpec also takes the backup's feature gates and admission plugins, if known, since they differ between versions.
func rolledBackSpec(spec v1.ClusterSpec, then *v1.ClusterSpec, version string) v1.ClusterSpec {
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
