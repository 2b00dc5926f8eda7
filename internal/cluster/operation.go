package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// An operator carries out one type of operation. All that it must remember is in the Cluster's status.
type operator struct {
	// plan checks a request and changes nothing. It fills in op's Summary, first Step and details.
	// If it leaves the Step empty, there is nothing to do.
	plan func(r *Reconciler, ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation) (userapi.Plan, error)
	// advance stands in for pass.run, which it calls whenever the cluster should run. It moves op on as far as it can without waiting.
	advance func(p *pass, ctx context.Context, op *v1.Operation) ([]condition.Step, error)
	// overtakes lets it end a halted operation, of which it is a remedy.
	overtakes bool
}

func operatorOf(kind v1.OperationType) (operator, bool) {
	o, ok := map[v1.OperationType]operator{
		v1.OperationRotate:  rotateOperator,
		v1.OperationUpgrade: {(*Reconciler).planUpgrade, (*pass).advanceUpgrade, true},
		v1.OperationRestore: {(*Reconciler).planRestore, (*pass).advanceRestore, true},
		v1.OperationStop:    {(*Reconciler).planStop, (*pass).advanceStop, true},
		v1.OperationStart:   {(*Reconciler).planStart, (*pass).advanceStart, false},
	}[kind]
	return o, ok
}

// Refusal is why an operation may not begin. Nothing was changed.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refusef(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Begin checks a request and, unless it is a dry run, records the operation, which the reconciler then carries out.
func (r *Reconciler) Begin(ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, by string) (userapi.Plan, error) {
	op := v1.Operation{Type: v1.OperationType(req.Type), RequestedBy: by}
	o, ok := operatorOf(op.Type)
	if !ok {
		return userapi.Plan{}, refusef("there is no operation %.40q", req.Type)
	}
	if err := refuseSecond(c, op.Type); err != nil {
		return userapi.Plan{}, err
	}
	plan, err := o.plan(r, ctx, c, req, &op)
	plan.Summary = op.Summary
	if open := c.Status.Operation(); open != nil && open.Type != op.Type {
		plan.Checks = append(plan.Checks, userapi.Check{Name: "operations", Ignored: true, Message: fmt.Sprintf("this gives up the %s, which is halted", open.Summary)})
	}
	if err != nil || req.DryRun || op.Step == "" {
		return plan, err
	}
	if why := obstacles(plan); why != "" {
		return plan, Refusal(why)
	}
	checked := c.DeepCopy()
	err = retry.RetryOnConflict(wait.Backoff{Steps: 50, Duration: 20 * time.Millisecond, Jitter: 1}, func() error {
		if err := r.Records.Fresh.Get(ctx, client.ObjectKeyFromObject(checked), c); err != nil {
			return err
		}
		if err := refuseSecond(c, op.Type); err != nil {
			return err
		}
		if c.UID != checked.UID || lastSerial(c) != lastSerial(checked) {
			return refusef("cluster %s changed while this was checked; ask again", c.Name)
		}
		plan.Serial = record(c, op, r.Clock.Now()).Serial
		return r.Records.Status().Update(ctx, c)
	})
	return plan, err
}

func refuseSecond(c *v1.Cluster, kind v1.OperationType) error {
	o, _ := operatorOf(kind)
	if open := c.Status.Operation(); open != nil && (open.Outcome != v1.OutcomeHalted || !o.overtakes || restoring(c) && kind != v1.OperationRestore) {
		return refusef("cluster %s is busy with another operation (%s, for %s); follow it with wetdock cluster status %[1]s", c.Name, open.Summary, open.RequestedBy)
	}
	return nil
}

// obstacles joins the messages of the checks that stand in the way.
func obstacles(plan userapi.Plan) string {
	var all []string
	for _, check := range plan.Checks {
		if check.Blocks() {
			all = append(all, check.Message)
		}
	}
	return strings.Join(all, "\n")
}

func lastSerial(c *v1.Cluster) int64 {
	if len(c.Status.Operations) == 0 {
		return 0
	}
	return c.Status.Operations[0].Serial
}

// record puts op first in the status, and withdraws Ready in the same write.
func record(c *v1.Cluster, op v1.Operation, now time.Time) *v1.Operation {
	if op.Upgrade != nil {
		c.Status.ComingUpgrade = nil
	}
	if open := c.Status.Operation(); open != nil {
		if open.Upgrade != nil {
			open.Upgrade.Baseline, open.Upgrade.Node = nil, ""
		}
		finish(open, v1.OutcomeFailed, fmt.Sprintf("given up for %q; it was halted: %s", op.Summary, open.Message))
	}
	op.Serial, op.Outcome, op.Started, op.StepStarted = lastSerial(c)+1, v1.OutcomeRunning, metav1.NewTime(now), metav1.NewTime(now)
	all := slices.Insert(c.Status.Operations, 0, op)
	c.Status.Operations = all[:min(len(all), v1.MaxOperations)]
	condition.Set(&c.Status.Conditions, c.Status.ObservedGeneration, "", progressOf(&op))
	slog.Info("operation begins", "project", c.Namespace, "name", c.Name, "what", op.Summary, "for", op.RequestedBy)
	return &c.Status.Operations[0]
}

// reach moves an operation to its next step.
func reach(op *v1.Operation, step, message string, now time.Time) {
	const maxPassed = 12
	if step != op.Step {
		op.Passed = append(op.Passed[max(0, len(op.Passed)+1-maxPassed):], op.Step)
	}
	op.Outcome, op.Step, op.StepStarted, op.Message = v1.OutcomeRunning, step, metav1.NewTime(now), message
}

func finish(op *v1.Operation, outcome v1.Outcome, message string) {
	op.Outcome, op.Finished, op.Message, op.Passed = outcome, new(metav1.Now()), message, nil
}

func progressOf(op *v1.Operation) condition.Step {
	message := strings.TrimSuffix(op.Summary+": "+op.Message, ": ")
	if op.Outcome == v1.OutcomeHalted {
		return condition.Stalled(v1.ConditionSettled, string(v1.OutcomeHalted), message)
	}
	return condition.Pending(v1.ConditionSettled, string(op.Type), message)
}

// operate runs the cluster, through its operation if it has one. An operation's progress comes before all proofs.
func (p *pass) operate(ctx context.Context) ([]condition.Step, error) {
	if err := p.beginRestore(ctx); err != nil {
		return nil, err
	}
	if !restoring(p.cluster) {
		if err := p.followStopped(ctx); err != nil {
			return nil, err
		}
	}
	op := p.cluster.Status.Operation()
	if op == nil {
		return p.idle(ctx)
	}
	o, ok := operatorOf(op.Type)
	if !ok {
		return nil, errors.New("its operation was begun by a newer wetdock; run that one")
	}
	proofs, err := o.advance(p, ctx, op)
	if op.Open() {
		return append([]condition.Step{progressOf(op)}, proofs...), err
	}
	if op.Outcome == v1.OutcomeFailed {
		// The proofs are of what was tried, and the spec may still ask for it.
		return append([]condition.Step{condition.Pending(v1.ConditionSettled, string(op.Outcome), op.Message)}, proofs...), err
	}
	return append(proofs, settled), err
}

func (p *pass) idle(ctx context.Context) ([]condition.Step, error) {
	if p.cluster.Status.Stopped {
		proofs, err := p.stayStopped(ctx)
		return append(proofs, settled), err
	}
	proofs, err := p.run(ctx)
	if err != nil {
		return nil, err
	}
	wish, err := p.followVersion(ctx, proofs[0])
	if proofs[0].Done {
		return append([]condition.Step{wish}, proofs...), err
	}
	return append(proofs, wish), err
}
