package operation

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (m *Manager) planUpgrade(
	ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation,
) (plan userapi.Plan, err error) {
	u := &v1.Upgrade{From: c.Status.Version, Generation: c.Generation}
	for _, name := range req.Ignore {
		u.Ignore = append(u.Ignore, v1.Override(name))
		if !slices.Contains(v1.Overrides(), v1.Override(name)) {
			return plan, validation.Refusef("there is no safeguard %.40q to ignore; there are %v", name, v1.Overrides())
		}
	}
	if open := c.Status.Operation(); open != nil {
		if open.Upgrade == nil || len(u.Ignore) == 0 && !req.DryRun && !isPaused(c, open.Upgrade) {
			return plan, validation.Refusef("the %s is halted, and continues automatically once this is fixed: %s", open.Summary, open.Message)
		}
		// Overriding one safeguard must not discard what the others have found.
		u.Baseline = open.Upgrade.Baseline
		u.Ignore = append(u.Ignore, open.Upgrade.Ignore...)
		req.Version = cmp.Or(req.Version, targetOf(open.Upgrade))
	}
	if c.Status.Stopped {
		return plan, validation.Refusef("cluster %s is stopped; first run wetdock cluster start %[1]s", c.Name)
	}
	u.Path, err = m.Validator.UpgradePath(ctx, u.From, req.Version)
	if err != nil {
		return plan, err
	}
	machines, err := m.Management.Machines(ctx, c.Status.ID)
	if err != nil {
		return plan, err
	}
	u.Version = u.Path[0]
	op.Upgrade = u
	switch target := targetOf(u); {
	case target != u.From:
		op.Summary = fmt.Sprintf("upgrade from %s to %s", u.From, target)
	case c.Status.Operation() != nil || slices.ContainsFunc(machines, func(m v1.Machine) bool { return upgrade.Behind(&m, target) }):
		op.Summary = "upgrade of the remaining nodes to " + target
	default:
		op.Summary = "already at Kubernetes " + target
		return plan, nil
	}
	op.Step = stepDiagnosis
	plan.Steps = describeUpgrade(c, u, machines)
	plan.Checks, err = m.checkUpgrade(ctx, c, u, machines)
	return plan, err
}

func targetOf(u *v1.Upgrade) string { return u.Path[len(u.Path)-1] }

func ignores(c *v1.Cluster, u *v1.Upgrade, safeguard v1.Override) bool {
	return slices.Contains(u.Ignore, safeguard) || slices.Contains(c.Status.Accepted.Upgrades.Ignore, safeguard)
}

func isPaused(c *v1.Cluster, u *v1.Upgrade) bool {
	return u.Automatic && c.Status.Accepted.Upgrades.Paused
}

// connected reports whether a machine is reachable and not being deleted, and so can be upgraded.
func connected(m *v1.Machine) bool {
	return m.DeletionTimestamp == nil && condition.Of(m.Status.Conditions, v1.ConditionTunnelConnected).LastDone()
}

func describeUpgrade(c *v1.Cluster, u *v1.Upgrade, machines []v1.Machine) (steps []string) {
	steps = []string{"note what is healthy"}
	for i, version := range u.Path {
		if i > 0 {
			steps = append(steps, "check again")
		}
		if version != u.From {
			if !ignores(c, u, v1.OverrideBackup) {
				steps = append(steps, "back up etcd, the keys and the spec")
			}
			steps = append(steps, fmt.Sprintf("control plane to %s, beside the old one; compare health", version))
		}
		for _, m := range machines {
			if upgrade.Behind(&m, version) && connected(&m) {
				steps = append(steps, fmt.Sprintf("node %s to %s: cordon, drain, upgrade, verify, uncordon; compare health",
					m.Spec.NodeName, version))
			}
		}
	}
	for _, m := range machines {
		if upgrade.Behind(&m, targetOf(u)) && !connected(&m) {
			steps = append(steps, fmt.Sprintf("node %s is offline, and catches up when it returns", m.Spec.NodeName))
		}
	}
	return steps
}
