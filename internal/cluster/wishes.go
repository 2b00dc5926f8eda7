package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	// recheck is how often an upgrade that is refused is checked again.
	recheck = 15 * time.Second
	// How long a machine must have been online, or offline, before an upgrade begins by itself.
	steadyOnline  = 15 * time.Second
	steadyOffline = time.Minute
)

var (
	beginStep = crashpoint.Declare("operation", "begin")
	specStep  = crashpoint.Declare("operation", "spec")
)

var settled = condition.Done(v1.ConditionSettled, "Idle", "no operation is under way")

// followStopped begins the operation by which a cluster becomes as stopped as its spec says.
func (p *pass) followStopped(ctx context.Context) error {
	c := p.cluster
	if open := c.Status.Operation(); c.Spec.Stopped == c.Status.Stopped || open != nil && (open.Outcome != v1.OutcomeHalted || !c.Spec.Stopped) {
		return nil
	}
	op := v1.Operation{Type: v1.OperationStart, Summary: "start", Step: stepControlPlane, RequestedBy: p.editor(ctx, "stopped")}
	if c.Spec.Stopped {
		op.Type, op.Summary, op.Step = v1.OperationStop, "stop", stepNodes
	}
	return p.begin(ctx, op)
}

func (p *pass) begin(ctx context.Context, op v1.Operation) error {
	record(p.cluster, op, p.Clock.Now())
	return beginStep.Run(func() error { return p.save(ctx) })
}

// followVersion begins the upgrade that the spec, the channel or a returning machine calls for, and announces one that cannot begin yet.
func (p *pass) followVersion(ctx context.Context, controlPlane condition.Step) (condition.Step, error) {
	c, spec := p.cluster, p.cluster.Status.Accepted
	if !upgrade.Satisfies(c.Status.Version, spec.Version) && upgrade.RefuseDowngrade(c.Status.Version, spec.Version) == nil {
		return p.followEdit(ctx, controlPlane)
	}
	if !spec.Upgrades.Paused && slices.ContainsFunc(p.machines, func(m v1.Machine) bool { return ready(c, &m) && upgrade.Behind(&m, c.Status.Version) }) {
		p.announce(c.Status.Version)
		return p.tryUpgrade(ctx, controlPlane, "wetdock, for nodes that are behind")
	}
	if spec.Channel == "" {
		c.Status.ComingUpgrade = nil
		return settled, nil
	}
	soon, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	offered, err := p.Supply.Offered(soon)
	if err != nil {
		return settled, nil // The sources are still being asked.
	}
	target := upgrade.Resolve(spec.Channel, offered)
	if upgrade.Compare(target, c.Status.Version) <= 0 {
		c.Status.ComingUpgrade = nil
		return settled, nil
	}
	window, err := upgrade.ParseWindow(spec.Upgrades.Window)
	if err != nil {
		return settled, err
	}
	var due bool
	if c.Status.ComingUpgrade, due = upgrade.Announce(&c.Status, spec.Upgrades, window, target, p.Clock.Now()); !due || p.saved.ComingUpgrade == nil {
		return settled, p.warnEarly(ctx, controlPlane)
	}
	return p.tryUpgrade(ctx, controlPlane, "the channel "+string(spec.Channel))
}

func (p *pass) followEdit(ctx context.Context, controlPlane condition.Step) (condition.Step, error) {
	const kind = v1.ConditionSettled
	c := p.cluster
	if failed := upgrade.LastFailure(&c.Status); failed != nil && failed.Upgrade.Generation == c.Generation {
		c.Status.ComingUpgrade = nil
		return condition.Stalled(kind, "UpgradeFailed", fmt.Sprintf("the %s failed: %s. To try again, change the spec or run wetdock cluster upgrade", failed.Summary, failed.Message)), nil
	}
	coming := p.announce(c.Status.Accepted.Version)
	if c.Status.AcceptedGeneration == c.Generation {
		if result, err := p.tryUpgrade(ctx, controlPlane, ""); err != nil || !result.Done {
			return result, err
		}
	}
	if coming.Blocked != "" {
		return condition.Stalled(kind, "UpgradeRefused", fmt.Sprintf("the upgrade to %s is refused: %s (in a spec: upgrades.ignore)", coming.Version, coming.Blocked)), nil
	}
	return condition.Pending(kind, string(v1.OperationUpgrade), "preparing the upgrade to "+coming.Version), nil
}

func (p *pass) announce(version string) *v1.ComingUpgrade {
	status := &p.cluster.Status
	if status.ComingUpgrade == nil || status.ComingUpgrade.Version != version {
		status.ComingUpgrade = &v1.ComingUpgrade{Version: version, Announced: metav1.NewTime(p.Clock.Now()).Rfc3339Copy()}
	}
	return status.ComingUpgrade
}

// warnEarly runs the checks of an upgrade that is not due yet, so that its obstacles are known before its window.
func (p *pass) warnEarly(ctx context.Context, controlPlane condition.Step) error {
	_, err := p.checkComing(ctx, controlPlane, 10*time.Minute)
	return err
}

// tryUpgrade begins the announced upgrade, for whom it names or else for whoever edited the spec.
func (p *pass) tryUpgrade(ctx context.Context, controlPlane condition.Step, by string) (condition.Step, error) {
	op, err := p.checkComing(ctx, controlPlane, recheck)
	if op == nil {
		return settled, err
	}
	if op.RequestedBy, op.Upgrade.Automatic = by, by != ""; by == "" {
		op.RequestedBy = p.editor(ctx, "version")
	}
	return progressOf(op), p.begin(ctx, *op)
}

// checkComing returns the announced upgrade if it could begin now, and else notes why not.
func (p *pass) checkComing(ctx context.Context, controlPlane condition.Step, every time.Duration) (*v1.Operation, error) {
	c, coming := p.cluster, p.cluster.Status.ComingUpgrade
	key := []any{c.Generation, coming.Version, every}
	if !controlPlane.Done || !condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady).Done || !steady(p.machines, p.Clock.Now()) || !p.rested(c, every, key...) {
		return nil, nil //nolint:nilnil // Nothing is known yet.
	}
	patience, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	op := &v1.Operation{Type: v1.OperationUpgrade}
	plan, err := p.planUpgrade(patience, c, userapi.OperationRequest{Version: coming.Version}, op)
	refusal, refused := errors.AsType[Refusal](err)
	if err != nil && !refused {
		if p.unrest(c, key...); fetching(err) {
			err = nil
		}
		return nil, err
	}
	if coming.Blocked = cmp.Or(string(refusal), obstacles(plan)); coming.Blocked != "" || op.Step == "" {
		return nil, nil //nolint:nilnil // The status says why.
	}
	if every == recheck {
		p.unrest(c, key...) // If the record is overtaken, the next pass must not wait.
	}
	return op, nil
}

// steady is false just after a start, when checks would miss the nodes and pods that are still on their way.
func steady(machines []v1.Machine, now time.Time) bool {
	return !slices.ContainsFunc(machines, func(m v1.Machine) bool {
		tunnel := meta.FindStatusCondition(m.Status.Conditions, v1.ConditionTunnelConnected)
		if tunnel == nil {
			return m.DeletionTimestamp == nil
		}
		age := now.Sub(tunnel.LastTransitionTime.Time)
		return age < steadyOnline || tunnel.Status != metav1.ConditionTrue && age < steadyOffline
	})
}

// specManager keeps the service's edits apart from those of "wetdock", which wetdock up -f takes for an earlier file's.
const specManager = client.FieldOwner("wetdock-service")

// editSpec makes the spec say what an operation has done, and ends the pass. The next one accepts it.
func (p *pass) editSpec(ctx context.Context, edit func(*v1.ClusterSpec)) error {
	sent := p.cluster.DeepCopy()
	edit(&sent.Spec)
	return cmp.Or(specStep.Run(func() error {
		return p.Records.Patch(ctx, sent, client.MergeFromWithOptions(p.cluster, client.MergeFromWithOptimisticLock{}), specManager)
	}), errRespecified)
}

// errRespecified ends a pass whose Cluster is out of date by its own doing.
var errRespecified = fmt.Errorf("the spec has changed: %w", context.Canceled)
