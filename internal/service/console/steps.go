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
	switch op, now := c.Status.Operation(), stateOf(c); {
	case c.DeletionTimestamp != nil:
		step, message, _ := strings.Cut(now.Message, ": ")
		return through(cluster.DeletionSteps(), state{busy, cmp.Or(step, cluster.DeletionSteps()[0]), message})
	case op != nil:
		var steps []state
		for _, name := range op.Passed {
			steps = append(steps, state{Tone: good, Word: sentence(name)})
		}
		return append(steps, state{outcomeOf(*op).Tone, sentence(op.Step), op.Message})
	case now.Tone == good || now.Tone == idle:
		return nil
	}
	return stepsOf(c)
}

// through puts the present step among all that there are. One that is not among them stands alone.
func through(names []string, present state) (steps []state) {
	at := slices.Index(names, present.Word)
	if present.Word = sentence(present.Word); at < 0 {
		return []state{present}
	}
	for _, name := range names[:at] {
		steps = append(steps, state{Tone: good, Word: sentence(name)})
	}
	steps = append(steps, present)
	for _, name := range names[at+1:] {
		steps = append(steps, state{Tone: idle, Word: sentence(name)})
	}
	return steps
}

// stepsOf lists what a cluster must prove to be Ready. Of those that wait, only the first is under way.
func stepsOf(c *v1.Cluster) (steps []state) {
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
		steps, waiting = append(steps, s), waiting || !step.Done
	}
	return steps
}
