package operation

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

var settled = condition.Done(v1.ConditionSettled, v1.ReasonIdle, "no operation is under way")

func lastSerial(c *v1.Cluster) int64 {
	if len(c.Status.Operations) == 0 {
		return 0
	}
	return c.Status.Operations[0].Serial
}

// addToStatus puts op first in the status, and sets Ready to false in the same write. It fails an operation that is still open.
func addToStatus(c *v1.Cluster, op v1.Operation, now time.Time) *v1.Operation {
	if op.Upgrade != nil {
		c.Status.ComingUpgrade = nil
	}
	if open := c.Status.Operation(); open != nil {
		if open.Upgrade != nil {
			open.Upgrade.Baseline, open.Upgrade.Node = nil, ""
		}
		finish(open, v1.OutcomeFailed, fmt.Sprintf("given up for %q; it was halted: %s", op.Summary, open.Message))
	}
	op.Serial = lastSerial(c) + 1
	op.Outcome = v1.OutcomeRunning
	op.Started, op.StepStarted = metav1.NewTime(now), metav1.NewTime(now)
	all := slices.Insert(c.Status.Operations, 0, op)
	c.Status.Operations = all[:min(len(all), v1.MaxOperations)]
	condition.Set(&c.Status.Conditions, c.Status.ObservedGeneration, "", progressOf(&op))
	c.Status.Phase = c.CurrentPhase()
	slog.Info("operation begins", "project", c.Namespace, "name", c.Name, "what", op.Summary, "for", op.RequestedBy)
	return &c.Status.Operations[0]
}

// enterStep moves an operation to a step, and restarts the step's timeout.
func enterStep(op *v1.Operation, step, message string, now time.Time) {
	const maxPassed = 12
	if step != op.Step {
		op.Passed = append(op.Passed[max(0, len(op.Passed)+1-maxPassed):], op.Step)
	}
	op.Step, op.StepStarted = step, metav1.NewTime(now)
	markRunning(op, message)
}

func markRunning(op *v1.Operation, message string) {
	op.Outcome, op.Message = v1.OutcomeRunning, message
}

func halt(op *v1.Operation, message string) { op.Outcome, op.Message = v1.OutcomeHalted, message }

func finish(op *v1.Operation, outcome v1.Outcome, message string) {
	op.Outcome, op.Message = outcome, message
	op.Finished = new(metav1.Now())
	op.Passed = nil
}

func progressOf(op *v1.Operation) condition.Step {
	message := strings.TrimSuffix(op.Summary+": "+op.Message, ": ")
	if op.Outcome == v1.OutcomeHalted {
		return condition.Stalled(v1.ConditionSettled, v1.ReasonHalted, message)
	}
	return condition.Pending(v1.ConditionSettled, v1.Reason(op.Type), message)
}
