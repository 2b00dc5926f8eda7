package machine

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/kube/drain"
	"github.com/wetdock/wetdock/internal/upgrade"
)

// How long one obstacle may last before it halts the rollout. It is still tried after that.
const (
	evictionTimeout = 90 * time.Second
	readyTimeout    = 3 * time.Minute
)

var (
	takeTurnStep      = crashpoint.Declare("upgrade", "node-begin")
	upgradeCordonStep = crashpoint.Declare("upgrade", "cordon")
	nodeVersionStep   = crashpoint.Declare("upgrade", "node-version")
	uncordonStep      = crashpoint.Declare("upgrade", "uncordon")
)

// pendingUpgrade returns the upgrade that is waiting for this machine, or nil.
func (r *reconciliation) pendingUpgrade() *v1.Upgrade {
	if op := r.cluster.Status.Operation(); op != nil && op.Upgrade != nil && op.Upgrade.Node == r.machine.Spec.NodeName {
		return op.Upgrade
	}
	return nil
}

// pinVersion gives a new machine its cluster's version. One that is newer, after a restore, follows it down at once.
func (r *reconciliation) pinVersion() {
	status, limit := &r.machine.Status, r.cluster.Status.Version
	if status.Version == "" || upgrade.Compare(status.Version, limit) > 0 {
		status.Version = limit
	}
}

// upgrade takes the node through cordon, drain, new binaries, health checks and uncordon.
func (r *reconciliation) upgrade(ctx context.Context, node *corev1.Node, checks []condition.Step) error {
	status, turn := &r.machine.Status, r.pendingUpgrade()
	current := status.Version == r.cluster.Status.Version
	if node == nil || status.Upgrade == nil && (turn == nil || current) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if status.Upgrade == nil {
		// The cache may still show the cordon of the last minor.
		if err := r.inside.APIReader.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil {
			return err
		}
		status.Upgrade = &v1.MachineUpgrade{Since: metav1.NewTime(r.Clock.Now()), WasCordoned: node.Spec.Unschedulable}
		if err := takeTurnStep.Run(func() error { return r.save(ctx) }); err != nil {
			return err
		}
	}
	switch {
	case current:
		if why := whyNotUpgraded(node, status.Version, checks); why != "" {
			r.waitFor("proving it: "+why, readyTimeout)
			return nil
		}
	case turn != nil:
		if !r.drainForUpgrade(ctx, node, slices.Contains(turn.Ignore, v1.OverrideDisruptionBudgets)) {
			return nil
		}
		status.Version = r.cluster.Status.Version
		r.waitFor("starting Kubernetes "+status.Version, readyTimeout)
		return nodeVersionStep.Run(func() error { return r.save(ctx) })
	}
	// It is healthy at the new version, or its turn was cancelled.
	if !status.Upgrade.WasCordoned {
		if err := uncordonStep.Run(func() error { return r.cordon(ctx, false) }); err != nil {
			return err
		}
	}
	status.Upgrade = nil
	return nil
}

func whyNotUpgraded(node *corev1.Node, version string, checks []condition.Step) string {
	if i := slices.IndexFunc(checks, func(s condition.Step) bool { return !s.Done }); i >= 0 {
		return checks[i].Message
	}
	if has := node.Status.NodeInfo.KubeletVersion; !upgrade.Satisfies(has, version) {
		return "its kubelet is still " + has
	}
	return ""
}

// waitFor notes what the upgrade waits for. With a timeout above zero, that halts the rollout once it has lasted so long.
func (r *reconciliation) waitFor(message string, timeout time.Duration) {
	u := r.machine.Status.Upgrade
	u.Message = message
	if timeout == 0 {
		u.Deadline = nil
	} else if u.Deadline == nil {
		u.Deadline = new(metav1.NewTime(r.Clock.Now().Add(timeout).Truncate(time.Second)))
	}
}

// drainForUpgrade reports whether the node is cordoned and drained, and otherwise evicts some more pods.
func (r *reconciliation) drainForUpgrade(ctx context.Context, node *corev1.Node, overBudgets bool) bool {
	waiting, err := r.evictSome(ctx, node, overBudgets)
	r.machine.Status.Upgrade.BlockedByBudget = refusedByBudget(err)
	switch {
	case waiting != "" && !condition.Of(r.machine.Status.Conditions, v1.ConditionTunnelConnected).LastDone():
		r.waitFor("draining: the machine is offline", evictionTimeout)
	case waiting != "":
		r.waitFor("draining: "+waiting, 0) // A refusal may pass once these pods are ready again.
	case err != nil:
		r.waitFor("draining: "+err.Error(), evictionTimeout)
	default:
		r.waitFor("drained", 0)
		return true
	}
	return false
}

func (r *reconciliation) evictSome(ctx context.Context, node *corev1.Node, overBudgets bool) (waiting string, _ error) {
	if !node.Spec.Unschedulable {
		if err := upgradeCordonStep.Run(func() error { return r.cordon(ctx, true) }); err != nil {
			return "", err
		}
	}
	return r.evictNext(ctx, drain.Node{Name: node.Name, Cordoned: r.machine.Status.Upgrade.Since.Time}, overBudgets)
}
