// Package clusterstatus summarises the status of a cluster and its machines for display.
package clusterstatus

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// State is what a cluster's status reports about its current spec.
type State struct {
	Phase   v1.Phase
	Message string
	Done    []metav1.Condition // the steps that are done, in order
	Pending string             // the first step that is not done, with its message
}

// Of summarises a cluster's status. It ignores conditions that describe an older spec.
func Of(c *v1.Cluster) State {
	s := State{Phase: c.CurrentPhase()}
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
			s.Done = append(s.Done, *condition)
		case s.Pending == "":
			s.Pending = StepName(step) + ": " + cmp.Or(condition.Message, condition.Reason, "waiting")
		}
	}
	s.Message = messageOf(conditions, v1.ConditionReady)
	switch {
	case s.Phase == v1.PhaseDeleting:
		s.Message = NotReadyMessage(conditions)
	case s.Phase == v1.PhaseStalled:
		s.Message = cmp.Or(messageOf(conditions, v1.ConditionStalled), s.Message)
	case len(conditions) == 0:
		s.Message = "waiting for the service to process it"
	}
	if op := c.Status.Operation(); op != nil && (op.Type != v1.OperationStart || c.Status.Stopped) {
		s.Pending = ""
	}
	s.Pending = cmp.Or(s.Pending, s.Message, "waiting")
	return s
}

func messageOf(conditions []metav1.Condition, kind string) string {
	if c := meta.FindStatusCondition(conditions, kind); c != nil {
		return c.Message
	}
	return ""
}

// StepName returns the display name of a step's condition type.
func StepName(step string) string {
	return cmp.Or(map[string]string{
		v1.ConditionAccepted:          "accepted",
		v1.ConditionControlPlaneReady: "control plane",
		v1.ConditionNodesReady:        "nodes",
		v1.ConditionTunnelReady:       "tunnel",
		v1.ConditionDNSReady:          "DNS",
		v1.ConditionReplicasReady:     "replicas",
	}[step], step)
}

// NotReadyMessage returns why an object is not Ready or, if it is being deleted, what delays the deletion.
func NotReadyMessage(conditions []metav1.Condition) string {
	if meta.IsStatusConditionTrue(conditions, v1.ConditionReady) {
		return ""
	}
	return messageOf(conditions, v1.ConditionReady)
}

// PendingVolumeLoss returns the status message about nodes whose removal waits for consent to lose their volumes.
// It returns "" if there are none.
func PendingVolumeLoss(c *v1.Cluster) string {
	if nodes := condition.Of(c.Status.Conditions, v1.ConditionNodesReady); nodes.Reason == v1.ReasonHoldsVolumes {
		return nodes.Message
	}
	return ""
}
