package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// rotationPatience is how long a rotation waits for one thing before it calls itself halted. It goes on trying.
const rotationPatience = 5 * time.Minute

var stageSteps = map[plane.Stage]crashpoint.Step{
	plane.StageTrust:  crashpoint.Declare("rotate", "trust"),
	plane.StageSwitch: crashpoint.Declare("rotate", "switch"),
	plane.StageRetire: crashpoint.Declare("rotate", "retire"),
}

// A rotationStep acts once the plane and every connected machine run with the keys of its stage.
type rotationStep struct {
	name  string
	stage plane.Stage
	// act returns what it still waits for.
	act func(p *pass, ctx context.Context, op *v1.Operation) (awaited string, err error)
}

var rotationSteps = []rotationStep{
	{"trust", plane.StageTrust, (*pass).announceCAs},
	{"switch", plane.StageSwitch, (*pass).reissueTokens},
	{"rewrite", plane.StageSwitch, (*pass).rewriteSecrets},
	{"nodes", plane.StageSwitch, (*pass).restartKubelets},
	{"pods", plane.StageSwitch, (*pass).awaitPods},
	{"retire", plane.StageRetire, (*pass).announceCAs},
	{stepBackup, plane.StageRetire, (*pass).backUpRotated},
}

var rotateOperator = operator{plan: (*Reconciler).planRotation, advance: (*pass).advanceRotation}

func (r *Reconciler) planRotation(_ context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation) (plan userapi.Plan, err error) {
	if serves := condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady); !serves.LastDone() {
		return plan, refusef("cluster %s cannot rotate its keys while its control plane does not serve (%s); see wetdock cluster status %[1]s", c.Name, serves.Message)
	}
	op.Summary, op.Step, op.Hurried = "rotation of the CAs and keys", rotationSteps[0].name, req.Hurried
	for _, s := range rotationSteps {
		plan.Steps = append(plan.Steps, s.name)
	}
	return plan, nil
}

func (p *pass) advanceRotation(ctx context.Context, op *v1.Operation) ([]condition.Step, error) {
	i := slices.IndexFunc(rotationSteps, func(s rotationStep) bool { return s.name == op.Step })
	if i < 0 {
		return nil, fmt.Errorf("its rotation is at the step %q of a newer wetdock; run that one", op.Step)
	}
	p.rotation = plane.Rotation{ID: op.Serial, Stage: rotationSteps[i].stage}
	proofs, err := p.run(ctx)
	if err != nil {
		return nil, err
	}
	awaited := p.behind(proofs)
	if awaited == "" {
		if awaited, err = rotationSteps[i].act(p, ctx, op); apierrors.IsConflict(err) {
			return proofs, nil // Someone else wrote first, and the next pass tries again.
		} else if err != nil {
			awaited = err.Error()
		}
	}
	switch {
	case awaited != "" && p.Clock.Since(op.StepStarted.Time) > rotationPatience:
		op.Outcome, op.Message = v1.OutcomeHalted, awaited+"; it goes on by itself once that is mended"
	case awaited != "":
		op.Message = awaited
	case i+1 < len(rotationSteps):
		reach(op, rotationSteps[i+1].name, "", p.Clock.Now())
	default:
		finish(op, v1.OutcomeSucceeded, strings.Trim(absentees(p.machines)+"; "+op.Message, "; "))
	}
	return proofs, nil
}

// behind names what does not run with the keys of the wanted stage yet.
func (p *pass) behind(proofs []condition.Step) string {
	i := slices.IndexFunc(proofs, func(s condition.Step) bool { return s.Type == v1.ConditionControlPlaneReady })
	switch has := p.keys.Rotation; {
	case i >= 0 && !proofs[i].Done:
		return proofs[i].Message
	case i < 0 || has.ID != p.rotation.ID || has.Stage < p.rotation.Stage || p.plane.Replacing:
		return "waiting for the new API server"
	case p.plane.Lagging != "":
		return "waiting for " + p.plane.Lagging
	}
	trust := agentapi.TrustOf(p.keys.CA.Bundle())
	for i := range p.machines {
		if m := &p.machines[i]; online(m) && m.Status.Agent.Trust != trust {
			return waitingFor(m, "to take up the CAs")
		}
	}
	return ""
}
