package health

import (
	"fmt"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/machine/pool"
)

// OfMachines sums up the machines' own conditions.
func OfMachines(c *v1.Cluster, machines []v1.Machine) (nodes, tunnel condition.Step) {
	local := pool.CountLocal(machines)
	joined := len(machines) - int(local)
	missing := max(int(c.Status.Accepted.JoinedNodes)-joined, 0)
	want := int(c.Status.Accepted.Nodes) + joined + missing
	if want == 0 && len(machines) == 0 {
		return condition.Done(v1.ConditionNodesReady, v1.ReasonNoNodes, "no nodes are wanted"), condition.Done(v1.ConditionTunnelReady, v1.ReasonNoNodes, "no nodes to reach")
	}
	nodes = condition.Done(v1.ConditionNodesReady, v1.ReasonAllReady, fmt.Sprintf("%d of %[1]d nodes ready", want))
	if c.Status.Accepted.Network.CNI == v1.CNINone {
		nodes.Message = fmt.Sprintf("%d of %[1]d nodes admitted", want)
	}
	tunnel = condition.Done(v1.ConditionTunnelReady, v1.ReasonAllConnected, fmt.Sprintf("%d of %[1]d kubelets reached", want))

	// unmet counts the machines that pass every check, and explains the first that does not.
	unmet := func(kind, verb string, checks ...string) (condition.Step, bool) {
		passed, cause := 0, ""
		for i := range machines {
			if why := firstFailure(c, &machines[i], checks); why == "" {
				passed++
			} else if cause == "" {
				cause = "; " + machines[i].Spec.NodeName + ": " + why + remedy(c, &machines[i])
			}
		}
		if cause == "" && missing > 0 {
			cause = fmt.Sprintf("; %d more must join: make a token with wetdock node token %s", missing, c.Name)
		}
		message := fmt.Sprintf("%d of %d %s%s", min(passed, want), want, verb, cause)
		if extra := len(machines) + missing - want; extra > 0 {
			message = fmt.Sprintf("%d of %d nodes are to go%s", extra, len(machines), cause)
		}
		return condition.Pending(kind, v1.ReasonWaiting, message), passed != want || len(machines) != want || missing > 0
	}
	if i := slices.IndexFunc(machines, func(m v1.Machine) bool { return givenUp(c, &m) }); i >= 0 {
		why := condition.Of(machines[i].Status.Conditions, v1.ConditionAdmitted).Message
		nodes = condition.Stalled(v1.ConditionNodesReady, v1.ReasonNotAdmitted, fmt.Sprintf("%d of %d nodes admitted; %s: %s", CountUsable(machines), want, machines[i].Spec.NodeName, why))
	} else if step, failed := unmet(v1.ConditionNodesReady, "nodes admitted", v1.ConditionAdmitted); failed {
		nodes = step
	} else if step, failed := unmet(v1.ConditionNodesReady, "nodes ready", v1.ConditionNodeReady); failed {
		nodes = step
	}
	if step, failed := unmet(v1.ConditionTunnelReady, "kubelets reached", v1.ConditionTunnelConnected, v1.ConditionKubeletReachable); failed {
		tunnel = step
	}
	return nodes, tunnel
}

// givenUp reports whether this is a local machine that gets no further attempt with the present spec.
func givenUp(c *v1.Cluster, m *v1.Machine) bool {
	return m.DeletionTimestamp == nil && m.Status.ClusterGeneration == c.Status.AcceptedGeneration &&
		condition.Of(m.Status.Conditions, v1.ConditionAdmitted).Reason == v1.ReasonNotAdmitted
}

// remedy returns the advice for a machine that has failed. A machine that is only starting or leaving needs none.
func remedy(c *v1.Cluster, m *v1.Machine) string {
	ready := condition.Of(m.Status.Conditions, v1.ConditionReady)
	switch reason := ready.Reason; {
	case reason == v1.ReasonProgramFails && m.Status.FailingProgram != "":
		return fmt.Sprintf("; see wetdock cluster logs %s %s --node %s", c.Name, m.Status.FailingProgram, m.Spec.NodeName)
	case reason == v1.ReasonDisconnected && m.Spec.Type == v1.MachineJoined:
		return fmt.Sprintf("; check that it is on and can reach the service, or run wetdock node remove %s %s", c.Name, m.Spec.NodeName)
	case reason == v1.ReasonDisconnected, reason == v1.ReasonProgramFails, reason == v1.ReasonNoAnswer:
		return fmt.Sprintf("; see wetdock cluster logs %s --node %s", c.Name, m.Spec.NodeName)
	}
	return ""
}

func firstFailure(c *v1.Cluster, m *v1.Machine, checks []string) string {
	if m.DeletionTimestamp != nil {
		if ready := condition.Of(m.Status.Conditions, v1.ConditionReady); !ready.Done {
			return ready.Message
		}
		return "leaving"
	}
	for _, kind := range checks {
		if step := condition.Of(m.Status.Conditions, kind); !step.Done {
			return step.Message
		}
		if kind == v1.ConditionNodeReady && m.Status.ClusterGeneration != c.Status.AcceptedGeneration {
			return "applying the new spec"
		}
	}
	return ""
}

// CountUsable counts the machines that could run an add-on.
func CountUsable(machines []v1.Machine) (n int) {
	for i := range machines {
		if machines[i].Status.AdmittedAt != nil && machines[i].DeletionTimestamp == nil {
			n++
		}
	}
	return n
}

// CountReady counts the machines that are Ready.
func CountReady(machines []v1.Machine) (n int32) {
	for i := range machines {
		if condition.Of(machines[i].Status.Conditions, v1.ConditionReady).Done {
			n++
		}
	}
	return n
}

// Online reports whether a machine's tunnel is up, and the machine is not being deleted.
func Online(m *v1.Machine) bool { return m.Status.Tunnel != nil && m.DeletionTimestamp == nil }

// MachineFailure returns why a machine cannot run pods on the cluster's accepted spec, or "".
func MachineFailure(c *v1.Cluster, m *v1.Machine) string {
	return firstFailure(c, m, []string{v1.ConditionTunnelConnected, v1.ConditionNodeReady, v1.ConditionKubeletReachable})
}

// WithPool replaces the nodes' condition if the built-in pool is stuck, or a machine has lost its files. Those explain more.
func WithPool(nodes, scaled condition.Step, machines []v1.Machine) condition.Step {
	const kind = v1.ConditionNodesReady
	if scaled.Reason == v1.ReasonHoldsVolumes {
		return condition.Stalled(kind, scaled.Reason, scaled.Message)
	}
	for i := range machines {
		node := condition.Of(machines[i].Status.Conditions, v1.ConditionNodeReady)
		if node.Reason == v1.ReasonDataLost && machines[i].DeletionTimestamp == nil {
			return condition.Stalled(kind, node.Reason, machines[i].Spec.NodeName+": "+node.Message)
		}
	}
	if scaled.Reason == v1.ReasonCannotScale && !nodes.Stalled {
		return condition.Pending(kind, scaled.Reason, scaled.Message)
	}
	return nodes
}
