//go:build linux

package console

import (
	"cmp"
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// progressOf lists the steps of what is happening to a cluster, if anything is.
func progressOf(c *v1.Cluster) []state {
	switch op, current := c.Status.Operation(), stateOf(c); {
	case c.DeletionTimestamp != nil:
		step, message, _ := strings.Cut(current.Message, ": ")
		return stepsAround(cluster.DeletionSteps(), state{busy, cmp.Or(step, cluster.DeletionSteps()[0]), message})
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

// stepsAround lists all steps, with the current one in its place. A current step that is not in names is returned alone.
func stepsAround(names []string, current state) (steps []state) {
	at := slices.Index(names, current.Label)
	current.Label = sentence(current.Label)
	if at < 0 {
		return []state{current}
	}
	for _, name := range names[:at] {
		steps = append(steps, state{Tone: good, Label: sentence(name)})
	}
	steps = append(steps, current)
	for _, name := range names[at+1:] {
		steps = append(steps, state{Tone: idle, Label: sentence(name)})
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
