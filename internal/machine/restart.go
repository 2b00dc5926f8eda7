package machine

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
)

// restartTimeout is how long a machine that is not Ready holds up the restart of the next.
const restartTimeout = sandbox.MachineGrace + time.Minute

// awaitRestartTurn lets a change of mounts restart one machine at a time. It names the machine that this one waits for, if any.
// After an error, the machine must go on as it is.
func (r *reconciliation) awaitRestartTurn(ctx context.Context, instance Instance) (waitsFor string, err error) {
	if !instance.Outdated {
		return "", nil
	}
	// A restart that is announced and then refused would be announced again in every reconciliation.
	if instance.CannotRestart != nil {
		return "", fmt.Errorf("it keeps its old mounts: %w", instance.CannotRestart)
	}
	machines, err := r.Management.UncachedMachines(ctx, r.cluster.Status.ID)
	if err != nil {
		return "", err
	}
	outdated := func(m *v1.Machine) bool { return r.Driver.Inspect(r.cluster, m).Outdated }
	waitsFor = restartsFirst(r.machine, machines, outdated, r.Clock.Now())
	if waitsFor != "" {
		return waitsFor, nil
	}
	// Ready must be false from now, not from when the machine began to wait: the next one's timeout counts from it.
	meta.RemoveStatusCondition(&r.machine.Status.Conditions, v1.ConditionReady)
	message := fmt.Sprintf("restarting with the new mounts; its pods get up to %v to end", sandbox.MaxPodGrace)
	return "", r.report(ctx, condition.Pending(v1.ConditionNodeReady, v1.ReasonRestarting, message))
}

// restartsFirst names a machine that must restart, or be back, before this one may.
func restartsFirst(m *v1.Machine, all []v1.Machine, outdated func(*v1.Machine) bool, now time.Time) string {
	for i := range all {
		other := &all[i]
		if other.Spec.Type != v1.MachineLocal || other.Spec.ID == m.Spec.ID || other.Leaving() {
			continue
		}
		ready := meta.FindStatusCondition(other.Status.Conditions, v1.ConditionReady)
		if outdated(other) {
			if other.Name < m.Name {
				return other.Spec.NodeName
			}
		} else if ready != nil && ready.Status != "True" && now.Sub(ready.LastTransitionTime.Time) < restartTimeout {
			return other.Spec.NodeName
		}
	}
	return ""
}
