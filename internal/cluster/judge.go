package cluster

import (
	"fmt"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

// judgeMachines sums up the machines' own conditions.
func judgeMachines(c *v1.Cluster, machines []v1.Machine) (nodes, tunnel condition.Step) {
	_, _, local := count(machines)
	joined := len(machines) - int(local)
	missing := max(int(c.Status.Accepted.JoinedNodes)-joined, 0)
	want := int(c.Status.Accepted.Nodes) + joined + missing
	if want == 0 && len(machines) == 0 {
		return condition.Done(v1.ConditionNodesReady, "NoNodes", "no nodes are wanted"), condition.Done(v1.ConditionTunnelReady, "NoNodes", "no nodes to reach")
	}
	nodes = condition.Done(v1.ConditionNodesReady, "AllReady", fmt.Sprintf("%d of %[1]d nodes ready", want))
	if c.Status.Accepted.Network.CNI == v1.CNINone {
		nodes.Message = fmt.Sprintf("%d of %[1]d nodes admitted", want)
	}
	tunnel = condition.Done(v1.ConditionTunnelReady, "AllConnected", fmt.Sprintf("%d of %[1]d kubelets reached", want))

	// fault counts the machines that pass every check, and explains the first that does not.
	fault := func(kind, verb string, checks ...string) (condition.Step, bool) {
		passed, cause := 0, ""
		for i := range machines {
			if why := firstFault(c, &machines[i], checks); why == "" {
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
		return condition.Pending(kind, "Waiting", message), passed != want || len(machines) != want || missing > 0
	}
	if i := slices.IndexFunc(machines, func(m v1.Machine) bool { return givenUp(c, &m) }); i >= 0 {
		why := condition.Of(machines[i].Status.Conditions, v1.ConditionAdmitted).Message
		nodes = condition.Stalled(v1.ConditionNodesReady, v1.ReasonNotAdmitted, fmt.Sprintf("%d of %d nodes admitted; %s: %s", usable(machines), want, machines[i].Spec.NodeName, why))
	} else if step, failed := fault(v1.ConditionNodesReady, "nodes admitted", v1.ConditionAdmitted); failed {
		nodes = step
	} else if step, failed := fault(v1.ConditionNodesReady, "nodes ready", v1.ConditionNodeReady); failed {
		nodes = step
	}
	if step, failed := fault(v1.ConditionTunnelReady, "kubelets reached", v1.ConditionTunnelConnected, v1.ConditionKubeletReachable); failed {
		tunnel = step
	}
	return nodes, tunnel
}

// givenUp is true of a local machine that gets no further attempt with the present spec.
func givenUp(c *v1.Cluster, m *v1.Machine) bool {
	return m.DeletionTimestamp == nil && m.Status.ClusterGeneration == c.Status.AcceptedGeneration &&
		condition.Of(m.Status.Conditions, v1.ConditionAdmitted).Reason == v1.ReasonNotAdmitted
}

// remedy is for a machine that has failed. One that is only starting or leaving needs none.
func remedy(c *v1.Cluster, m *v1.Machine) string {
	ready := condition.Of(m.Status.Conditions, v1.ConditionReady)
	switch reason := ready.Reason; {
	case reason == "ProgramFails" && supervise.Culprit(ready.Message) != "":
		return fmt.Sprintf("; see wetdock cluster logs %s %s --node %s", c.Name, supervise.Culprit(ready.Message), m.Spec.NodeName)
	case reason == "Disconnected" && m.Spec.Type == v1.MachineJoined:
		return fmt.Sprintf("; check that it is on and can reach the service, or run wetdock node remove %s %s", c.Name, m.Spec.NodeName)
	case reason == "Disconnected", reason == "ProgramFails", reason == "NoAnswer":
		return fmt.Sprintf("; see wetdock cluster logs %s --node %s", c.Name, m.Spec.NodeName)
	}
	return ""
}

func firstFault(c *v1.Cluster, m *v1.Machine, checks []string) string {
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

func count(machines []v1.Machine) (all, ready, local int32) {
	for i := range machines {
		all++
		if condition.Of(machines[i].Status.Conditions, v1.ConditionReady).Done {
			ready++
		}
		if machines[i].Spec.Type == v1.MachineLocal {
			local++
		}
	}
	return all, ready, local
}

// usable counts the machines that could run an add-on.
func usable(machines []v1.Machine) (n int) {
	for i := range machines {
		if machines[i].Status.AdmittedAt != nil && machines[i].DeletionTimestamp == nil {
			n++
		}
	}
	return n
}

func readyMessage(c *v1.Cluster) string {
	switch {
	case c.Status.Nodes == 0:
		return "the control plane serves, but nothing can run until the cluster has a node"
	case c.Status.Accepted.Network.CNI == v1.CNINone:
		return fmt.Sprintf("%d of %[1]d nodes admitted; the pod network is left to your own plugin", c.Status.Nodes)
	}
	return fmt.Sprintf("%d of %[1]d nodes ready", c.Status.Nodes)
}
