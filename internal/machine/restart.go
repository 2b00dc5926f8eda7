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

const (
	reasonRestarting = "Restarting"
	// restartPatience is how long a machine that is not Ready holds up the restart of the next.
	restartPatience = sandbox.MachineGrace + time.Minute
)

// restartTurn lets a change of mounts restart one machine at a time. It names the machine that this one waits for, if any.
// After an error, the machine must go on as it is.
func (p *pass) restartTurn(ctx context.Context) (waitsFor string, err error) {
	outdated := func(m *v1.Machine) bool { return p.Driver.NeedsRestart(p.cluster, m) }
	if !outdated(p.machine) {
		return "", nil
	}
	// A restart that is announced and then refused would be announced again in every reconciliation.
	if err := p.Driver.CanRestart(p.cluster, p.machine); err != nil {
		return "", fmt.Errorf("it keeps its old mounts: %w", err)
	}
	machines, err := p.Records.FreshMachines(ctx, p.cluster.Status.ID)
	if err != nil {
		return "", err
	}
	if waitsFor = restartsFirst(p.machine, machines, outdated, p.Clock.Now()); waitsFor != "" {
		return waitsFor, nil
	}
	// Ready must be false from now, not from when the machine began to wait: the next one's patience counts from it.
	meta.RemoveStatusCondition(&p.machine.Status.Conditions, v1.ConditionReady)
	message := fmt.Sprintf("restarting with the new mounts; its pods get up to %v to end", sandbox.MaxPodGrace)
	return "", p.report(ctx, condition.Pending(v1.ConditionNodeReady, reasonRestarting, message))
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
		} else if ready != nil && ready.Status != "True" && now.Sub(ready.LastTransitionTime.Time) < restartPatience {
			return other.Spec.NodeName
		}
	}
	return ""
}
