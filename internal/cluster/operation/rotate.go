package operation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/cluster/health"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// rotationStepTimeout is how long a rotation waits in one step before it is marked as halted. It keeps retrying.
const rotationStepTimeout = 5 * time.Minute

// A rotationStep runs once the plane and every connected machine use the keys of its stage.
type rotationStep struct {
	name  string
	stage plane.Stage
	// act returns what it still waits for.
	act func(r *run, ctx context.Context, op *v1.Operation) (awaited string, err error)
}

var rotationSteps = []rotationStep{
	{"trust", plane.StageTrust, (*run).announceCAs},
	{"switch", plane.StageSwitch, (*run).reissueTokens},
	{"rewrite", plane.StageSwitch, (*run).rewriteSecrets},
	{"nodes", plane.StageSwitch, (*run).restartKubelets},
	{"pods", plane.StageSwitch, (*run).awaitPods},
	{"retire", plane.StageRetire, (*run).announceCAs},
	{stepBackup, plane.StageRetire, (*run).backUpRotated},
}

func (m *Manager) planRotation(
	_ context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation,
) (plan userapi.Plan, err error) {
	if serves := condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady); !serves.LastDone() {
		return plan, validation.Refusef("cluster %s cannot rotate its keys while its control plane does not serve (%s); see wetdock cluster status %[1]s",
			c.Name, serves.Message)
	}
	op.Summary = "rotation of the CAs and keys"
	op.Step = rotationSteps[0].name
	op.Hurried = req.Hurried
	for _, s := range rotationSteps {
		plan.Steps = append(plan.Steps, s.name)
	}
	return plan, nil
}

func (r *run) advanceRotation(ctx context.Context, op *v1.Operation) ([]condition.Step, error) {
	i := slices.IndexFunc(rotationSteps, func(s rotationStep) bool { return s.name == op.Step })
	if i < 0 {
		return nil, fmt.Errorf("its rotation is at the step %q of a newer wetdock; run that one", op.Step)
	}
	wanted := plane.Rotation{ID: op.Serial, Stage: rotationSteps[i].stage}
	checks, err := r.converge(ctx, controlplane.Target{Rotation: wanted})
	if err != nil {
		return nil, err
	}
	awaited := r.awaitedForStage(wanted, checks)
	if awaited == "" {
		awaited, err = rotationSteps[i].act(r, ctx, op)
		if apierrors.IsConflict(err) {
			return checks, nil // Someone else wrote first, and the next reconciliation tries again.
		} else if err != nil {
			awaited = err.Error()
		}
	}
	switch {
	case awaited != "" && r.Clock.Since(op.StepStarted.Time) > rotationStepTimeout:
		halt(op, awaited+"; it continues automatically once that is fixed")
	case awaited != "":
		op.Message = awaited
	case i+1 < len(rotationSteps):
		enterStep(op, rotationSteps[i+1].name, "", r.Clock.Now())
	default:
		finish(op, v1.OutcomeSucceeded, strings.Trim(offlineNote(r.machines)+"; "+op.Message, "; "))
	}
	return checks, nil
}

// awaitedForStage describes what does not use the keys of the wanted stage yet, or returns "".
func (r *run) awaitedForStage(wanted plane.Rotation, checks []condition.Step) string {
	i := slices.IndexFunc(checks, func(s condition.Step) bool { return s.Type == v1.ConditionControlPlaneReady })
	switch has := r.plane.Keys.Rotation; {
	case i >= 0 && !checks[i].Done:
		return checks[i].Message
	case i < 0 || has.ID != wanted.ID || has.Stage < wanted.Stage || r.plane.Report.Replacing:
		return "waiting for the new API server"
	case r.plane.Report.Lagging != "":
		return "waiting for " + r.plane.Report.Lagging
	}
	// An offline machine catches up later. Its identity is signed by the service's CA, which is not rotated here.
	trust := agentapi.TrustOf(r.plane.Keys.CA.Bundle())
	for i := range r.machines {
		if m := &r.machines[i]; health.Online(m) && m.Status.Agent.Trust != trust {
			return waitingFor(m, "to load the CAs")
		}
	}
	return ""
}
