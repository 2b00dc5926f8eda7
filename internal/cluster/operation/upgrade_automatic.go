package operation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	// recheckInterval is how often a refused upgrade is checked again.
	recheckInterval = 15 * time.Second
	// How long a machine must have been online, or offline, before an upgrade begins automatically.
	stableOnline  = 15 * time.Second
	stableOffline = time.Minute
)

// followVersion begins the upgrade that the spec, the channel or a returning machine calls for, and announces one that cannot begin yet.
func (r *run) followVersion(ctx context.Context, controlPlane condition.Step) (condition.Step, error) {
	c, spec := r.cluster, r.cluster.Status.Accepted
	if !upgrade.Satisfies(c.Status.Version, spec.Version) && upgrade.RefuseDowngrade(c.Status.Version, spec.Version) == nil {
		return r.followEdit(ctx, controlPlane)
	}
	behind := func(m v1.Machine) bool { return machineReady(c, &m) && upgrade.Behind(&m, c.Status.Version) }
	if !spec.Upgrades.Paused && slices.ContainsFunc(r.machines, behind) {
		r.announce(c.Status.Version)
		return r.tryUpgrade(ctx, controlPlane, "wetdock, for nodes that are behind")
	}
	if spec.Channel == "" {
		c.Status.ComingUpgrade = nil
		return settled, nil
	}
	shortCtx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	offered, err := r.Artifacts.Offered(shortCtx)
	if err != nil {
		return settled, nil // The sources are still being queried.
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
	wasAnnounced := c.Status.ComingUpgrade != nil
	var due bool
	c.Status.ComingUpgrade, due = upgrade.Announce(&c.Status, spec.Upgrades, window, target, r.Clock.Now())
	if !due || !wasAnnounced {
		return settled, r.checkAhead(ctx, controlPlane)
	}
	return r.tryUpgrade(ctx, controlPlane, "the channel "+string(spec.Channel))
}

func (r *run) followEdit(ctx context.Context, controlPlane condition.Step) (condition.Step, error) {
	const kind = v1.ConditionSettled
	c := r.cluster
	if failed := upgrade.LastFailure(&c.Status); failed != nil && failed.Upgrade.Generation == c.Generation {
		c.Status.ComingUpgrade = nil
		return condition.Stalled(kind, v1.ReasonUpgradeFailed, fmt.Sprintf(
			"the %s failed: %s. To try again, change the spec or run wetdock cluster upgrade", failed.Summary, failed.Message)), nil
	}
	coming := r.announce(c.Status.Accepted.Version)
	if c.Status.AcceptedGeneration == c.Generation {
		if result, err := r.tryUpgrade(ctx, controlPlane, ""); err != nil || !result.Done {
			return result, err
		}
	}
	if coming.Blocked != "" {
		return condition.Stalled(kind, v1.ReasonUpgradeRefused,
			fmt.Sprintf("the upgrade to %s is refused: %s (in a spec: upgrades.ignore)", coming.Version, coming.Blocked)), nil
	}
	return condition.Pending(kind, v1.Reason(v1.OperationUpgrade), "preparing the upgrade to "+coming.Version), nil
}

func (r *run) announce(version string) *v1.ComingUpgrade {
	status := &r.cluster.Status
	if status.ComingUpgrade == nil || status.ComingUpgrade.Version != version {
		status.ComingUpgrade = &v1.ComingUpgrade{Version: version, Announced: metav1.NewTime(r.Clock.Now()).Rfc3339Copy()}
	}
	return status.ComingUpgrade
}

// checkAhead runs the checks of an upgrade that is not due yet, so that its obstacles are known before its window.
func (r *run) checkAhead(ctx context.Context, controlPlane condition.Step) error {
	_, err := r.checkAnnounced(ctx, controlPlane, 10*time.Minute)
	return err
}

// tryUpgrade begins the announced upgrade, on behalf of by or, if that is empty, of whoever edited the spec.
func (r *run) tryUpgrade(ctx context.Context, controlPlane condition.Step, by string) (condition.Step, error) {
	op, err := r.checkAnnounced(ctx, controlPlane, recheckInterval)
	if op == nil {
		return settled, err
	}
	op.RequestedBy = by
	op.Upgrade.Automatic = by != ""
	if by == "" {
		op.RequestedBy = r.editor(ctx, "version")
	}
	return progressOf(op), r.begin(ctx, *op)
}

// checkAnnounced returns the announced upgrade if it could begin now, and otherwise records what blocks it.
func (r *run) checkAnnounced(ctx context.Context, controlPlane condition.Step, every time.Duration) (*v1.Operation, error) {
	c, coming := r.cluster, r.cluster.Status.ComingUpgrade
	key := []any{c.Generation, coming.Version, every}
	if !controlPlane.Done || !condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady).Done ||
		!machinesStable(r.machines, r.Clock.Now()) || !r.throttle.allow(c, every, key...) {
		return nil, nil //nolint:nilnil // Nothing is known yet.
	}
	shortCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	op := &v1.Operation{Type: v1.OperationUpgrade}
	plan, err := r.planUpgrade(shortCtx, c, userapi.OperationRequest{Version: coming.Version}, op)
	refusal, refused := errors.AsType[validation.Refusal](err)
	if err != nil && !refused {
		r.throttle.reset(c, key...)
		if validation.IsFetching(err) {
			err = nil
		}
		return nil, err
	}
	coming.Blocked = cmp.Or(string(refusal), blockers(plan))
	if coming.Blocked != "" || op.Step == "" {
		return nil, nil //nolint:nilnil // The status says why.
	}
	if every == recheckInterval {
		r.throttle.reset(c, key...) // If saving the operation conflicts, the next reconciliation must not wait.
	}
	return op, nil
}

// machinesStable is false just after a start, when checks would miss the nodes and pods that are still coming up.
func machinesStable(machines []v1.Machine, now time.Time) bool {
	return !slices.ContainsFunc(machines, func(m v1.Machine) bool {
		tunnel := meta.FindStatusCondition(m.Status.Conditions, v1.ConditionTunnelConnected)
		if tunnel == nil {
			return m.DeletionTimestamp == nil
		}
		age := now.Sub(tunnel.LastTransitionTime.Time)
		return age < stableOnline || tunnel.Status != metav1.ConditionTrue && age < stableOffline
	})
}
