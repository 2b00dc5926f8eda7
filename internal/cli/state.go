package cli

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// phase is the one word for how a cluster is.
type phase string

const (
	phaseReady    phase = "Ready"
	phaseNotReady phase = "NotReady"
	phaseUnknown  phase = "Unknown"
	phaseStalled  phase = "Stalled"
	phaseStopped  phase = "Stopped"
	phaseDeleting phase = "Deleting"
)

// state is what a cluster's status proves about its present spec.
type state struct {
	phase   phase
	message string
	done    []metav1.Condition // the steps that are true, in order
	pending string             // the first step that is not, with its message
}

func stateOf(c *v1.Cluster) state {
	s := state{phase: phaseNotReady}
	var conditions []metav1.Condition
	for _, condition := range c.Status.Conditions {
		if c.Status.ObservedGeneration >= c.Generation && cmp.Or(condition.ObservedGeneration, c.Generation) >= c.Generation {
			conditions = append(conditions, condition)
		}
	}
	for _, step := range v1.ClusterSteps() {
		switch condition := meta.FindStatusCondition(conditions, step); {
		case condition == nil:
		case condition.Status == metav1.ConditionTrue:
			s.done = append(s.done, *condition)
		case s.pending == "":
			s.pending = stepName(step) + ": " + cmp.Or(condition.Message, condition.Reason, "waiting")
		}
	}
	s.message = messageOf(conditions, v1.ConditionReady)
	switch {
	case c.DeletionTimestamp != nil:
		s.phase, s.message = phaseDeleting, obstacle(conditions)
	case meta.IsStatusConditionTrue(conditions, v1.ConditionStalled):
		s.phase, s.message = phaseStalled, cmp.Or(messageOf(conditions, v1.ConditionStalled), s.message)
	case c.Status.Stopped && c.Spec.Stopped && c.Status.Operation() == nil && len(conditions) > 0:
		s.phase = phaseStopped
	case meta.IsStatusConditionTrue(conditions, v1.ConditionReady):
		s.phase = phaseReady
	case meta.IsStatusConditionPresentAndEqual(conditions, v1.ConditionReady, metav1.ConditionUnknown):
		s.phase = phaseUnknown
	case len(conditions) == 0:
		s.message = "waiting for the service to take it up"
	}
	if op := c.Status.Operation(); op != nil && (op.Type != v1.OperationStart || c.Status.Stopped) {
		s.pending = ""
	}
	s.pending = cmp.Or(s.pending, s.message, "waiting")
	return s
}

func messageOf(conditions []metav1.Condition, kind string) string {
	if c := meta.FindStatusCondition(conditions, kind); c != nil {
		return c.Message
	}
	return ""
}

func stepName(step string) string {
	return cmp.Or(map[string]string{
		v1.ConditionAccepted:          "accepted",
		v1.ConditionControlPlaneReady: "control plane",
		v1.ConditionNodesReady:        "nodes",
		v1.ConditionTunnelReady:       "tunnel",
		v1.ConditionDNSReady:          "DNS",
		v1.ConditionReplicasReady:     "replicas",
	}[step], step)
}

// obstacle says what keeps a cluster or machine from being Ready or, once it is deleted, from going.
func obstacle(conditions []metav1.Condition) string {
	if meta.IsStatusConditionTrue(conditions, v1.ConditionReady) {
		return ""
	}
	return messageOf(conditions, v1.ConditionReady)
}
