package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// checkScheduling explains a pod that has no node.
func (d *diagnosis) checkScheduling(s *Status, pod *corev1.Pod) {
	c := podCondition(pod, corev1.PodScheduled)
	f := Finding{since: latest(pod.CreationTimestamp.Time, c.LastTransitionTime.Time)}
	switch scheduler := cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName); {
	case len(pod.Spec.SchedulingGates) > 0:
		gates := joinFirstFew(each(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) string { return g.Name }))
		f.Code = SchedulingGated
		f.extraGrace = graceRetries
		f.Message = "no controller has removed the scheduling gate " + gates
		f.Remedy = "Install or repair the controller that removes it, or take it out of the pod template."
		if strings.Contains(gates, "kueue") {
			f.extraGrace = graceForever // The pod is queued.
		}
	case c.Status == "" && scheduler != corev1.DefaultSchedulerName:
		f.Code = SchedulerAbsent
		f.extraGrace = graceBrief
		f.Message = fmt.Sprintf("no scheduler called %s has looked at the pod", scheduler)
		f.Remedy = "Run that scheduler, or remove schedulerName from the pod template."
	case c.Status == "" && d.age(f.since) > graceBrief:
		f.Code = SchedulerAbsent
		f.extraGrace = graceSlowStart
		f.Message = "the scheduler has not looked at the pod"
		f.Remedy = "Check that kube-scheduler runs."
	case c.Status != corev1.ConditionFalse:
		return
	case pod.Status.NominatedNodeName != "":
		s.wait("waiting for room on node %s", pod.Status.NominatedNodeName)
		return
	default:
		if !d.explainUnschedulable(s, pod, c.Message, &f) {
			return
		}
	}
	d.addPodFinding(s, pod, "scheduling", f)
}

// explainUnschedulable fills in why no node fits, and returns false if a node is about to be added.
func (d *diagnosis) explainUnschedulable(s *Status, pod *corev1.Pod, message string, f *Finding) bool {
	message, _, _ = strings.Cut(message, " preemption:")
	message, _, _ = strings.Cut(message, " no new claims to deallocate")
	scaler := d.event(pod, "TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp")
	if scaler != nil && (scaler.Reason == "TriggeredScaleUp" || scaler.Reason == "Nominated") {
		s.wait("waiting for a new node: %s", scaler.Message)
		return false
	}
	nodes, known := d.nodes()
	if joining, ok := find(nodes, func(node *corev1.Node) bool { return d.isJoining(node) && mayFitOnceReady(node, pod) }); ok {
		s.wait("waiting for node %s, which is being added", joining.Name)
		return false
	}
	f.Code = Unschedulable
	f.Message = "no node fits the pod: " + message
	f.Evidence = []string{"the scheduler says: " + message}
	f.Remedy = "See: " + d.command(pod.Namespace, "describe pod/%s", pod.Name)
	switch {
	case known && len(nodes) == 0:
		f.Code = NoNodes
		f.Message = "the cluster has no nodes"
		f.Remedy = "Add a node."
		f.extraGrace = graceRetries
		f.Key = string(NoNodes)
	case known:
		if !d.explainByRule(s, pod, nodes, message, f) {
			return false
		}
	default:
		f.extraGrace = graceRetries
		f.Evidence = []string{"the pod asks for: " + joinFirstFew(slices.Concat(nodeRules(&pod.Spec), describeRequests(pod)))}
	}
	if scaler != nil {
		f.Evidence = append(f.Evidence, "the autoscaler says: "+scaler.Message)
	}
	if d.platform() == onCloud && (scaler == nil || scaler.Reason != "NotTriggerScaleUp") {
		f.extraGrace = max(f.extraGrace, graceMinutes) // An autoscaler may not have reacted yet.
	}
	return true
}

// explainByRule filters the nodes rule by rule, and names the rule that leaves none. The scheduler only reports counts.
func (d *diagnosis) explainByRule(s *Status, pod *corev1.Pod, nodes []*corev1.Node, message string, f *Finding) bool {
	matching := filter(nodes, func(node *corev1.Node) bool { return matchesNode(&pod.Spec, node) })
	if len(matching) == 0 {
		explainNoNodeMatches(&pod.Spec, nodes, f)
		return true
	}
	up := filter(matching, nodeReady)
	if len(up) == 0 {
		s.addChildren(d.checkObject(nodeKind, matching[0]))
		return false
	}
	open := filter(up, func(node *corev1.Node) bool { return !node.Spec.Unschedulable || untolerated(&pod.Spec, node) == nil })
	if len(open) == 0 {
		f.Code = NodesCordoned
		f.Message = "every node that the pod could use is cordoned: " + joinFirstFew(each(up, (*corev1.Node).GetName))
		f.since = latest(f.since, lastChanged(up[0]))
		f.Remedy = "When its maintenance is over: " + d.command("", "uncordon %s", up[0].Name)
		return true
	}
	usable := filter(open, func(node *corev1.Node) bool { return untolerated(&pod.Spec, node) == nil })
	if len(usable) == 0 {
		taint := untolerated(&pod.Spec, open[0])
		f.Code = TaintNotTolerated
		f.Message = fmt.Sprintf("every node that the pod could use has a taint that it does not tolerate, such as %s on %s",
			taint.ToString(), open[0].Name)
		f.Remedy = "Add a toleration to the pod template, or remove the taint."
		if isTransientTaint(*taint) {
			f.extraGrace = graceRetries
		}
		return true
	}
	if !d.explainTooBig(pod, usable, f) {
		d.explainCrowded(pod, message, f)
	}
	return true
}

// explainCrowded explains a pod that would fit if it were not for other pods or its volumes.
func (d *diagnosis) explainCrowded(pod *corev1.Pod, message string, f *Finding) {
	f.extraGrace = graceBrief
	switch {
	case strings.Contains(message, "free ports"):
		d.explainHostPortTaken(pod, f)
	case containsAny(message, "Insufficient ", "Too many pods"):
		f.Code, f.extraGrace = InsufficientResources, graceRetries
		f.Message = fmt.Sprintf("no node has enough left for the pod's requests (%s): %s", joinFirstFew(describeRequests(pod)), message)
		f.Evidence = nil
		f.Remedy = "Lower the requests, remove other pods, or add a node."
	case containsAny(message, "pod affinity", "anti-affinity", "topology spread"):
		f.Code = PlacementRuleUnmet
		f.Message = "no node satisfies " + joinFirstFew(placementRules(&pod.Spec, message))
		f.Remedy = "Add a node, run fewer replicas, or make the rule a preference. A rollout needs room for one more pod unless maxSurge is 0."
	case containsAny(message, "volume node affinity", "PersistentVolume's node affinity", "volume zone", "ReadWriteOncePod"):
		f.Code = VolumeUnavailable
		f.Message = "no node that fits the pod can use its volume"
		f.Evidence = append(f.Evidence, d.volumeLocations(pod)...)
		f.Remedy = "Let the pod run where its volume is, and stop any other pod that holds the volume."
	}
	if d.hasTerminatingPods(pod.Namespace) {
		f.extraGrace = max(f.extraGrace, graceMinutes)
	}
}

// hasTerminatingPods reports whether pods are about to free their resources.
func (d *diagnosis) hasTerminatingPods(namespace string) bool {
	type key struct{ namespace string }
	return once(d, key{namespace}, func() bool {
		pods, _ := list[*corev1.Pod](d, podKind, namespace)
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return deleted(pod) && d.age(pod.DeletionTimestamp.Time) < graceBrief })
	})
}
