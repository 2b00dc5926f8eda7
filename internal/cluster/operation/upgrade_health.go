package operation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/health"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/upgrade"
)

const (
	// What was healthy gets this long to recover. It gets less if the diagnosis knows the cause.
	knownCauseTimeout = 20 * time.Second
	recoveryTimeout   = 3 * time.Minute
	// specApplyTimeout is how long machines may take to apply a spec that came with the upgrade.
	specApplyTimeout = 30 * time.Second
	// settleTime is how long it takes for a program that cannot start to fail.
	settleTime = 500 * time.Millisecond
)

// recordBaseline records what is healthy before the upgrade, for the later comparisons.
func (r *run) recordBaseline(ctx context.Context, op *v1.Operation, checks []condition.Step) {
	c, u := r.cluster, op.Upgrade
	unready := slices.ContainsFunc(r.machines, func(m v1.Machine) bool { return connected(&m) && !machineReady(c, &m) })
	unready = unready || slices.ContainsFunc(checks, func(s condition.Step) bool { return s.Type == v1.ConditionDNSReady && !s.Done })
	if unready && r.Clock.Since(op.StepStarted.Time) < specApplyTimeout {
		op.Message = "waiting for the nodes and DNS to be ready"
		return
	}
	if u.Baseline == nil && !ignores(c, u, v1.OverrideRegressions) {
		subjects, err := r.surveyHealth(ctx, checks)
		if err != nil {
			r.cannotCompare(op, err)
			return
		}
		u.Baseline = upgrade.Baseline(subjects)
	}
	if u.Version == c.Status.Version {
		enterStep(op, stepComparison, "", r.Clock.Now())
	} else {
		enterStep(op, stepBackup, "", r.Clock.Now())
	}
}

func (r *run) cannotCompare(op *v1.Operation, err error) {
	markRunning(op, err.Error())
	if r.Clock.Since(op.StepStarted.Time) > recoveryTimeout {
		halt(op, err.Error())
	}
}

// compareHealth reports whether the rollout may continue.
func (r *run) compareHealth(ctx context.Context, op *v1.Operation, checks []condition.Step) bool {
	c, u, waited := r.cluster, op.Upgrade, r.Clock.Since(op.StepStarted.Time)
	if c.Status.AcceptedGeneration != c.Generation && waited < specApplyTimeout ||
		slices.ContainsFunc(r.plane.Report.Programs, func(s supervise.Status) bool {
			return s.Failures == 0 && r.Clock.Since(s.Since) < settleTime
		}) {
		return false
	}
	if ignores(c, u, v1.OverrideRegressions) && checks[0].Done {
		return waited > specApplyTimeout ||
			!slices.ContainsFunc(r.machines, func(m v1.Machine) bool { return connected(&m) && !machineReady(c, &m) })
	}
	// A survey lists every object, so the interval grows.
	if !r.throttle.allow(c, min(waited/10, 10*time.Second)) {
		return false
	}
	subjects, err := r.surveyHealth(ctx, checks)
	if err != nil {
		r.cannotCompare(op, err)
		return false
	}
	switch broken, certain := upgrade.Regressions(u.Baseline, subjects); {
	case broken == "":
		return true
	case waited > recoveryTimeout || certain && waited > knownCauseTimeout:
		halt(op, fmt.Sprintf("what was healthy before no longer is: %.1400s. %s", broken, remedies(c, u, v1.OverrideRegressions)))
	default:
		markRunning(op, fmt.Sprintf("waiting for %.1400s", broken))
	}
	return false
}

// remedies describes how to resume or undo a halted upgrade.
func remedies(c *v1.Cluster, u *v1.Upgrade, override v1.Override) string {
	text := "Fix that and the upgrade continues"
	if override != "" {
		text += fmt.Sprintf(", or override this with wetdock cluster upgrade %s --ignore %s", c.Name, override)
	}
	if u.Backup != "" {
		text += ", or go back with wetdock backup restore " + u.Backup
	}
	return text
}

// surveyHealth combines doctor's survey of the whole cluster with the service's own checks, of which the first is the control plane's.
func (r *run) surveyHealth(ctx context.Context, checks []condition.Step) (subjects []upgrade.Subject, _ error) {
	if !checks[0].Done {
		return nil, errors.New("the control plane is not ready: " + checks[0].Message)
	}
	for i := range r.machines {
		if m := &r.machines[i]; m.DeletionTimestamp == nil {
			subjects = append(subjects, upgrade.Subject{Name: "the machine " + m.Spec.NodeName, Problem: health.MachineFailure(r.cluster, m)})
		}
	}
	for _, check := range checks {
		if check.Type == v1.ConditionDNSReady {
			subjects = append(subjects, upgrade.Subject{Name: "DNS"})
			if !check.Done {
				subjects[len(subjects)-1].Problem = check.Message
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	source, err := live.Open(r.plane.Client.REST(), live.Options{Once: true, Wide: true})
	if err != nil {
		return nil, err
	}
	defer source.Close()
	report, err := source.Diagnose(ctx, &diagnose.Evaluator{
		Scope: diagnose.Scope{Survey: true, Cluster: true}, Grace: diagnose.DefaultGrace, Probing: diagnose.ProbeUndeclared,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot diagnose the cluster: %w", err)
	}
	return append(subjects, upgrade.SubjectsOf(report)...), nil
}
