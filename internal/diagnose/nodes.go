package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func nodeCondition(node *corev1.Node, kind corev1.NodeConditionType) corev1.NodeCondition {
	c, _ := find(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	return c
}

func nodeReady(node *corev1.Node) bool {
	return nodeCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// isJoining reports whether a node is new, and does not accept pods yet.
func (d *diagnosis) isJoining(node *corev1.Node) bool {
	age, ready := d.age(node.CreationTimestamp.Time), nodeCondition(node, corev1.NodeReady)
	if age > graceMinutes || ready.Status == corev1.ConditionUnknown || node.Spec.Unschedulable || deleted(node) {
		return false
	}
	return !nodeReady(node) || slices.ContainsFunc(node.Spec.Taints, isTransientTaint) || d.age(ready.LastTransitionTime.Time) < d.Grace
}

func (d *diagnosis) checkNode(s *Status, node *corev1.Node) {
	ready, tunnel := nodeCondition(node, corev1.NodeReady), nodeCondition(node, tunnelCondition)
	s.note("ready")
	if node.Spec.Unschedulable {
		s.note("ready, but cordoned")
	}
	switch {
	case !nodeReady(node) && d.isJoining(node):
		s.wait("%s", sentence("being added", ready.Message))
	case tunnel.Status == corev1.ConditionFalse:
		s.wait("logs, exec and webhooks do not reach it")
		d.addFinding(s, Finding{
			Code: TunnelDown, since: tunnel.LastTransitionTime.Time,
			Message: fmt.Sprintf("wetdock's tunnel to node %s is down: %s", node.Name, tunnel.Message),
			Remedy:  "Check that the machine is on, that its agent runs, and that it reaches the front door. See: wetdock node list CLUSTER",
		})
	case !nodeReady(node):
		s.wait("not ready")
		d.addFinding(s, Finding{
			Code: NodeNotReady, since: ready.LastTransitionTime.Time, extraGrace: graceRetries,
			Message: sentence("node "+node.Name+" is not ready", ready.Reason, ready.Message),
			Remedy:  "Check the machine, its kubelet and its network plugin. See: " + d.command("", "describe node/%s", node.Name),
		})
	default:
		for _, c := range node.Status.Conditions {
			if c.Status == corev1.ConditionTrue && (strings.HasSuffix(string(c.Type), "Pressure") || c.Type == corev1.NodeNetworkUnavailable) {
				d.addFinding(s, Finding{
					Code: NodeUnderPressure, Key: string(c.Type) + node.Name, effect: advises,
					Message: sentence(fmt.Sprintf("node %s reports %s, so it takes no new pods", node.Name, c.Type), c.Message),
					Remedy:  "See: " + d.command("", "describe node/%s", node.Name),
				})
			}
		}
	}
}

// blockedByNode reports whether a pod's node is what holds the pod up.
func (d *diagnosis) blockedByNode(s *Status, pod *corev1.Pod) bool {
	r := ref(nodeKind, "", pod.Spec.NodeName)
	node, is := get[*corev1.Node](d, r)
	if is == absent {
		hint, others := d.didYouMean(r)
		s.wait("its node does not exist")
		f := Finding{
			Code: NoNodeMatches, since: pod.CreationTimestamp.Time, Evidence: []string{others},
			Message: fmt.Sprintf("the pod is assigned to node %s, which does not exist%s", r.Name, hint), Remedy: "Correct or remove nodeName.",
		}
		if d.workloadOf(pod).spec.NodeName == "" {
			f.extraGrace = graceForever // The node was removed, and the pod will be replaced.
		}
		d.addPodFinding(s, pod, "node", f)
		return true
	}
	if is != present || nodeReady(node) && nodeCondition(node, tunnelCondition).Status != corev1.ConditionFalse {
		return false
	}
	if d.isJoining(node) && slices.ContainsFunc(containersOf(pod), container.begun) || pod.Spec.HostNetwork &&
		nodeCondition(node, corev1.NodeReady).Status == corev1.ConditionFalse {
		return false // The pod may be the network plugin that the node waits for.
	}
	s.wait("its node is not ready")
	s.addChildren(d.checkObject(nodeKind, node))
	return true
}
