package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/upgrade"
)

const (
	// What was healthy has so long to be so again: less if the diagnosis knows why it is not.
	certainPatience  = 20 * time.Second
	recoveryPatience = 3 * time.Minute
	// calmPatience is how long machines may take to apply a spec that came with the upgrade.
	calmPatience = 30 * time.Second
	// settleTime is how long a program that cannot start takes to show it.
	settleTime = 500 * time.Millisecond
)

// noteHealth records what the comparisons will hold the cluster to.
func (p *pass) noteHealth(ctx context.Context, op *v1.Operation, proofs []condition.Step) {
	c, u := p.cluster, op.Upgrade
	restless := slices.ContainsFunc(p.machines, func(m v1.Machine) bool { return present(&m) && !ready(c, &m) })
	restless = restless || slices.ContainsFunc(proofs, func(s condition.Step) bool { return s.Type == v1.ConditionDNSReady && !s.Done })
	if restless && p.Clock.Since(op.StepStarted.Time) < calmPatience {
		op.Message = "waiting for the nodes and DNS to be ready"
		return
	}
	if u.Baseline == nil && !ignores(c, u, v1.OverrideRegressions) {
		subjects, err := p.health(ctx, proofs)
		if err != nil {
			p.cannotCompare(op, err)
			return
		}
		u.Baseline = upgrade.Baseline(subjects)
	}
	if u.Version == c.Status.Version {
		reach(op, stepComparison, "", p.Clock.Now())
	} else {
		reach(op, stepBackup, "", p.Clock.Now())
	}
}

func (p *pass) cannotCompare(op *v1.Operation, err error) {
	if proceed(op, err.Error()); p.Clock.Since(op.StepStarted.Time) > recoveryPatience {
		halt(op, err.Error())
	}
}

// compareHealth tells whether the rollout may go on.
func (p *pass) compareHealth(ctx context.Context, op *v1.Operation, proofs []condition.Step) bool {
	c, u, waited := p.cluster, op.Upgrade, p.Clock.Since(op.StepStarted.Time)
	if c.Status.AcceptedGeneration != c.Generation && waited < calmPatience ||
		slices.ContainsFunc(p.plane.Programs, func(s supervise.Status) bool { return s.Failures == 0 && p.Clock.Since(s.Since) < settleTime }) {
		return false
	}
	if ignores(c, u, v1.OverrideRegressions) && proofs[0].Done {
		return waited > calmPatience || !slices.ContainsFunc(p.machines, func(m v1.Machine) bool { return present(&m) && !ready(c, &m) })
	}
	// A look lists every object, so it comes ever more seldom.
	if !p.rested(c, min(waited/10, 10*time.Second)) {
		return false
	}
	subjects, err := p.health(ctx, proofs)
	if err != nil {
		p.cannotCompare(op, err)
		return false
	}
	switch broken, certain := upgrade.Regressions(u.Baseline, subjects); {
	case broken == "":
		return true
	case waited > recoveryPatience || certain && waited > certainPatience:
		halt(op, fmt.Sprintf("what was healthy before no longer is: %.1400s. %s", broken, waysOn(c, u, v1.OverrideRegressions)))
	default:
		proceed(op, fmt.Sprintf("waiting for %.1400s", broken))
	}
	return false
}

// waysOn is the remedy for a halt, which an override may end.
func waysOn(c *v1.Cluster, u *v1.Upgrade, override v1.Override) string {
	text := "Mend that and the upgrade goes on"
	if override != "" {
		text += fmt.Sprintf(", or override this with wetdock cluster upgrade %s --ignore %s", c.Name, override)
	}
	if u.Backup != "" {
		text += ", or go back with wetdock backup restore " + u.Backup
	}
	return text
}

// health is doctor's survey of the whole cluster, and what the service has proven of it. The first proof is the control plane's.
func (p *pass) health(ctx context.Context, proofs []condition.Step) (subjects []upgrade.Subject, _ error) {
	if !proofs[0].Done {
		return nil, errors.New("the control plane is not ready: " + proofs[0].Message)
	}
	for i := range p.machines {
		if m := &p.machines[i]; m.DeletionTimestamp == nil {
			subjects = append(subjects, upgrade.Subject{Name: "the machine " + m.Spec.NodeName, Fault: machineFault(p.cluster, m)})
		}
	}
	for _, proof := range proofs {
		if proof.Type == v1.ConditionDNSReady {
			if subjects = append(subjects, upgrade.Subject{Name: "DNS"}); !proof.Done {
				subjects[len(subjects)-1].Fault = proof.Message
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	source, err := live.Open(p.guest.REST(), live.Options{Once: true, Wide: true})
	if err != nil {
		return nil, err
	}
	defer source.Close()
	report, err := source.Look(ctx, &diagnose.Judge{
		Scope: diagnose.Scope{Survey: true, Cluster: true}, Grace: diagnose.DefaultGrace, Probing: diagnose.ProbeDoubtful,
	})
	if err != nil {
		return nil, fmt.Errorf("cannot diagnose the cluster: %w", err)
	}
	return append(subjects, upgrade.SubjectsOf(report)...), nil
}
