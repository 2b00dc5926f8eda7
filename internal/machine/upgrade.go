package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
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
	evictionPatience = 90 * time.Second
	proofPatience    = 3 * time.Minute
)

var (
	takeTurnStep      = crashpoint.Declare("upgrade", "node-begin")
	upgradeCordonStep = crashpoint.Declare("upgrade", "cordon")
	evictStep         = crashpoint.Declare("upgrade", "evict")
	nodeVersionStep   = crashpoint.Declare("upgrade", "node-version")
	uncordonStep      = crashpoint.Declare("upgrade", "uncordon")
)

// turn returns the upgrade that is waiting for this machine, or nil.
func (p *pass) turn() *v1.Upgrade {
	if op := p.cluster.Status.Operation(); op != nil && op.Upgrade != nil && op.Upgrade.Node == p.machine.Spec.NodeName {
		return op.Upgrade
	}
	return nil
}

// pinVersion gives a new machine its cluster's version. One that is newer, after a restore, follows it down at once.
func (p *pass) pinVersion() {
	status, limit := &p.machine.Status, p.cluster.Status.Version
	if status.Version == "" || upgrade.Compare(status.Version, limit) > 0 {
		status.Version = limit
	}
}

// upgrade takes the node through cordon, drain, new programs, proof and uncordon.
func (p *pass) upgrade(ctx context.Context, node *corev1.Node, proofs []condition.Step) error {
	status, turn := &p.machine.Status, p.turn()
	current := status.Version == p.cluster.Status.Version
	if node == nil || status.Upgrade == nil && (turn == nil || current) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if status.Upgrade == nil {
		// The cache may still show the cordon of the last minor.
		if err := p.guest.Fresh.Get(ctx, client.ObjectKeyFromObject(node), node); err != nil {
			return err
		}
		status.Upgrade = &v1.MachineUpgrade{Since: metav1.NewTime(p.Clock.Now()), WasCordoned: node.Spec.Unschedulable}
		if err := takeTurnStep.Run(func() error { return p.save(ctx) }); err != nil {
			return err
		}
	}
	switch {
	case current:
		if why := unproven(node, status.Version, proofs); why != "" {
			p.await("proving it: "+why, proofPatience)
			return nil
		}
	case turn != nil:
		if !p.empty(ctx, node, slices.Contains(turn.Ignore, v1.OverrideDisruptionBudgets)) {
			return nil
		}
		status.Version = p.cluster.Status.Version
		p.await("starting Kubernetes "+status.Version, proofPatience)
		return nodeVersionStep.Run(func() error { return p.save(ctx) })
	}
	// It is proven, or its turn was called off.
	if !status.Upgrade.WasCordoned {
		if err := uncordonStep.Run(func() error { return p.cordon(ctx, false) }); err != nil {
			return err
		}
	}
	status.Upgrade = nil
	return nil
}

func unproven(node *corev1.Node, version string, proofs []condition.Step) string {
	if i := slices.IndexFunc(proofs, func(s condition.Step) bool { return !s.Done }); i >= 0 {
		return proofs[i].Message
	}
	if has := node.Status.NodeInfo.KubeletVersion; !upgrade.Satisfies(has, version) {
		return "its kubelet is still " + has
	}
	return ""
}

// await notes what the upgrade waits for. With a patience above zero, that halts the rollout once it has lasted so long.
func (p *pass) await(message string, patience time.Duration) {
	u := p.machine.Status.Upgrade
	if u.Message = message; patience == 0 {
		u.Deadline = nil
	} else if u.Deadline == nil {
		u.Deadline = new(metav1.NewTime(p.Clock.Now().Add(patience).Truncate(time.Second)))
	}
}

// empty tells whether the node is cordoned and drained, and else brings it nearer to that.
func (p *pass) empty(ctx context.Context, node *corev1.Node, overBudgets bool) bool {
	switch waiting, err := p.evictSome(ctx, node, overBudgets); {
	case waiting != "" && !condition.Of(p.machine.Status.Conditions, v1.ConditionTunnelConnected).LastDone():
		p.await("draining: the machine is offline", evictionPatience)
	case waiting != "":
		p.await("draining: "+waiting, 0) // A refusal may pass once these pods are ready again.
	case err != nil:
		p.await("draining: "+err.Error(), evictionPatience)
	default:
		p.await("drained", 0)
		return true
	}
	return false
}

func (p *pass) evictSome(ctx context.Context, node *corev1.Node, overBudgets bool) (waiting string, _ error) {
	if !node.Spec.Unschedulable {
		if err := upgradeCordonStep.Run(func() error { return p.cordon(ctx, true) }); err != nil {
			return "", err
		}
	}
	pods, err := p.neighbourhood(ctx)
	if err != nil {
		return "", err
	}
	evict, waiting := drain.Next(pods, node.Name, p.machine.Status.Upgrade.Since.Time, p.Clock.Now())
	var refused error
	for _, pod := range evict {
		err := evictStep.Run(func() error {
			err := p.evict(ctx, pod)
			if err != nil && overBudgets {
				err = client.IgnoreNotFound(p.guest.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}))
			}
			return err
		})
		if refused = cmp.Or(refused, err); err == nil {
			waiting = fmt.Sprintf("waiting for pod %s/%s to end", pod.Namespace, pod.Name)
		}
	}
	return waiting, refused
}

// neighbourhood lists the pods of each namespace that has one to move off this node.
func (p *pass) neighbourhood(ctx context.Context) (all []corev1.Pod, _ error) {
	here, err := p.guest.PodsOn(ctx, p.machine.Spec.NodeName)
	namespaces := map[string]bool{}
	for i := range here {
		if drain.Returns(&here[i]) {
			namespaces[here[i].Namespace] = true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		var list corev1.PodList
		err = errors.Join(err, p.guest.Fresh.List(ctx, &list, client.InNamespace(namespace)))
		all = append(all, list.Items...)
	}
	return all, err
}
