//go:build linux

package console

import (
	"cmp"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// progressOf lists the steps of what is happening to a cluster, if anything is.
func progressOf(c *v1.Cluster) []state {
	switch op, current := c.Status.Operation(), stateOf(c); {
	case c.DeletionTimestamp != nil:
		return deletionSteps(cmp.Or(c.Status.Deletion, &v1.Deletion{Step: v1.DeletionLastBackup}))
	case op != nil:
		var steps []state
		for _, name := range op.Passed {
			steps = append(steps, state{Tone: good, Label: sentence(name)})
		}
		return append(steps, state{outcomeOf(*op).Tone, sentence(op.Step), op.Message})
	case current.Tone == good || current.Tone == idle:
		return nil
	}
	return readinessSteps(c)
}

func deletionSteps(current *v1.Deletion) (steps []state) {
	others := good
	for _, step := range v1.DeletionSteps() {
		s := state{Tone: others, Label: sentence(step.Describe())}
		if step == current.Step {
			s.Tone, s.Message = busy, current.Message
			others = idle
		}
		steps = append(steps, s)
	}
	return steps
}

// readinessSteps lists the checks that a cluster must pass to be Ready. Of the pending ones, only the first is shown as in progress.
func readinessSteps(c *v1.Cluster) (steps []state) {
	names := map[string]string{
		v1.ConditionAccepted: "Accepted", v1.ConditionControlPlaneReady: "Control plane", v1.ConditionNodesReady: "Nodes",
		v1.ConditionTunnelReady: "Tunnel", v1.ConditionDNSReady: "DNS", v1.ConditionReplicasReady: "Replicas",
	}
	waiting := false
	for _, kind := range v1.ClusterSteps() {
		if kind == v1.ConditionReplicasReady && c.Spec.Replicas <= 1 {
			continue
		}
		step := condition.Of(c.Status.Conditions, kind)
		s := state{toneOf(step), cmp.Or(names[kind], kind), step.Message}
		if waiting && !step.Done {
			s.Tone, s.Message = idle, ""
		}
		steps = append(steps, s)
		waiting = waiting || !step.Done
	}
	return steps
}
