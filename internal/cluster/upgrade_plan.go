package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (r *Reconciler) planUpgrade(ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation) (plan userapi.Plan, err error) {
	u := &v1.Upgrade{From: c.Status.Version, Generation: c.Generation}
	for _, name := range req.Ignore {
		if u.Ignore = append(u.Ignore, v1.Override(name)); !slices.Contains(v1.Overrides(), v1.Override(name)) {
			return plan, refusef("there is no safeguard %.40q to ignore; there are %v", name, v1.Overrides())
		}
	}
	if open := c.Status.Operation(); open != nil {
		if open.Upgrade == nil || len(u.Ignore) == 0 && !req.DryRun && !pauses(c, open.Upgrade) {
			return plan, refusef("the %s is halted, and goes on by itself once this is mended: %s", open.Summary, open.Message)
		}
		// Going without one safeguard must not forgive what the others have found.
		u.Baseline, u.Ignore = open.Upgrade.Baseline, append(u.Ignore, open.Upgrade.Ignore...)
		req.Version = cmp.Or(req.Version, targetOf(open.Upgrade))
	}
	if c.Status.Stopped {
		return plan, refusef("cluster %s is stopped; first run wetdock cluster start %[1]s", c.Name)
	}
	if u.Path, err = r.pathTo(ctx, u.From, req.Version); err != nil {
		return plan, err
	}
	machines, err := r.Records.Machines(ctx, c.Status.ID)
	if err != nil {
		return plan, err
	}
	u.Version, op.Upgrade = u.Path[0], u
	switch target := targetOf(u); {
	case target != u.From:
		op.Summary = fmt.Sprintf("upgrade from %s to %s", u.From, target)
	case c.Status.Operation() != nil || slices.ContainsFunc(machines, func(m v1.Machine) bool { return upgrade.Behind(&m, target) }):
		op.Summary = "upgrade of the remaining nodes to " + target
	default:
		op.Summary = "already at Kubernetes " + target
		return plan, nil
	}
	op.Step, plan.Steps = stepDiagnosis, describeUpgrade(c, u, machines)
	plan.Checks, err = r.checkUpgrade(ctx, c, u, machines)
	return plan, err
}

func targetOf(u *v1.Upgrade) string { return u.Path[len(u.Path)-1] }

func ignores(c *v1.Cluster, u *v1.Upgrade, safeguard v1.Override) bool {
	return slices.Contains(u.Ignore, safeguard) || slices.Contains(c.Status.Accepted.Upgrades.Ignore, safeguard)
}

func pauses(c *v1.Cluster, u *v1.Upgrade) bool {
	return u.Automatic && c.Status.Accepted.Upgrades.Paused
}

// pathTo lists the exact versions on the way to want, one for each minor.
func (r *Reconciler) pathTo(ctx context.Context, from, want string) (path []string, _ error) {
	if strings.TrimSpace(want) == "" {
		return nil, refusef("name a version to upgrade to; wetdock cluster versions lists them")
	}
	if upgrade.Minor(want) > 0 { // Of anything else, Resolve says what is wrong with it.
		if err := upgrade.RefuseDowngrade(from, want); err != nil {
			return nil, Refusal(err.Error())
		}
	}
	if upgrade.Satisfies(from, want) {
		if strings.Count(want, ".") > 1 {
			return []string{from}, nil
		}
		offered, err := r.Supply.Offered(ctx)
		offered = slices.DeleteFunc(offered, func(v string) bool { return !upgrade.Satisfies(v, want) })
		return []string{slices.MaxFunc(append(offered, from), upgrade.Compare)}, err
	}
	target, _, err := r.Supply.Resolve(ctx, want, func(string) {})
	if err != nil {
		return nil, refuseUnlessFetching(err)
	}
	for _, minor := range upgrade.Between(from, target) {
		exact, _, err := r.Supply.Resolve(ctx, minor, func(string) {})
		if err != nil {
			return nil, refuseUnlessFetching(fmt.Errorf("the way to %s leads through %s, since no minor can be left out: %w", target, minor, err))
		}
		path = append(path, exact)
	}
	return append(path, target), nil
}

func refuseUnlessFetching(err error) error {
	if fetching(err) {
		return err
	}
	return Refusal(err.Error())
}

// present is true of a machine that can take its turn.
func present(m *v1.Machine) bool {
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
			if upgrade.Behind(&m, version) && present(&m) {
				steps = append(steps, fmt.Sprintf("node %s to %s: cordon, drain, upgrade, prove, uncordon; compare health", m.Spec.NodeName, version))
			}
		}
	}
	for _, m := range machines {
		if upgrade.Behind(&m, targetOf(u)) && !present(&m) {
			steps = append(steps, fmt.Sprintf("node %s is offline, and catches up when it returns", m.Spec.NodeName))
		}
	}
	return steps
}
