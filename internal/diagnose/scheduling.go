package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// scheduling explains a pod that has no node.
func (p *pass) scheduling(s *Status, pod *corev1.Pod) {
	c := podCondition(pod, corev1.PodScheduled)
	f := Finding{since: latest(pod.CreationTimestamp.Time, c.LastTransitionTime.Time)}
	switch scheduler := cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName); {
	case len(pod.Spec.SchedulingGates) > 0:
		gates := some(each(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate) string { return g.Name }))
		f.Code, f.patience, f.Message = SchedulingGated, retries, "no controller has removed the scheduling gate "+gates
		f.Remedy = "Install or repair the controller that removes it, or take it out of the pod template."
		if strings.Contains(gates, "kueue") {
			f.patience = endless // It is queued.
		}
	case c.Status == "" && scheduler != corev1.DefaultSchedulerName:
		f.Code, f.patience, f.Message = SchedulerAbsent, brief, fmt.Sprintf("no scheduler called %s has looked at the pod", scheduler)
		f.Remedy = "Run that scheduler, or remove schedulerName from the pod template."
	case c.Status == "" && p.age(f.since) > brief:
		f.Code, f.patience, f.Message = SchedulerAbsent, slowStart, "the scheduler has not looked at the pod"
		f.Remedy = "Check that kube-scheduler runs."
	case c.Status != corev1.ConditionFalse:
		return
	case pod.Status.NominatedNodeName != "":
		s.wait("waiting for room on node %s", pod.Status.NominatedNodeName)
		return
	default:
		if !p.unschedulable(s, pod, c.Message, &f) {
			return
		}
	}
	p.flagPod(s, pod, "scheduling", f)
}

// unschedulable fills in why no node fits, and returns false if one is on its way.
func (p *pass) unschedulable(s *Status, pod *corev1.Pod, said string, f *Finding) bool {
	said, _, _ = strings.Cut(said, " preemption:")
	said, _, _ = strings.Cut(said, " no new claims to deallocate")
	scaler := p.event(pod, "TriggeredScaleUp", "Nominated", "NotTriggerScaleUp", "FailedScaleUp")
	if scaler != nil && (scaler.Reason == "TriggeredScaleUp" || scaler.Reason == "Nominated") {
		s.wait("waiting for a new node: %s", scaler.Message)
		return false
	}
	nodes, known := p.nodes()
	if joining, ok := find(nodes, func(node *corev1.Node) bool { return p.joining(node) && couldHold(node, pod) }); ok {
		s.wait("waiting for node %s, which is being added", joining.Name)
		return false
	}
	f.Code, f.Message, f.Evidence = Unschedulable, "no node fits the pod: "+said, []string{"the scheduler says: " + said}
	f.Remedy = "See: " + p.command(pod.Namespace, "describe pod/%s", pod.Name)
	switch {
	case known && len(nodes) == 0:
		f.Code, f.Message, f.Remedy, f.patience = NoNodes, "the cluster has no nodes", "Add a node.", retries
		f.Key = string(NoNodes)
	case known:
		if !p.narrow(s, pod, nodes, said, f) {
			return false
		}
	default:
		f.patience = retries
		f.Evidence = []string{"the pod asks for: " + some(slices.Concat(nodeRules(&pod.Spec), describeRequests(pod)))}
	}
	if scaler != nil {
		f.Evidence = append(f.Evidence, "the autoscaler says: "+scaler.Message)
	}
	if p.platform() == onCloud && (scaler == nil || scaler.Reason != "NotTriggerScaleUp") {
		f.patience = max(f.patience, minutes) // An autoscaler may not have spoken yet.
	}
	return true
}

// narrow drops nodes rule by rule, and names the rule that leaves none. The scheduler only counts them.
func (p *pass) narrow(s *Status, pod *corev1.Pod, nodes []*corev1.Node, said string, f *Finding) bool {
	matching := filter(nodes, func(node *corev1.Node) bool { return matchesNode(&pod.Spec, node) })
	if len(matching) == 0 {
		noNodeMatches(&pod.Spec, nodes, f)
		return true
	}
	up := filter(matching, nodeReady)
	if len(up) == 0 {
		s.adopt(p.object(nodeKind, matching[0]))
		return false
	}
	open := filter(up, func(node *corev1.Node) bool { return !node.Spec.Unschedulable || untolerated(&pod.Spec, node) == nil })
	if len(open) == 0 {
		f.Code, f.Message = NodesCordoned, "every node that the pod could use is cordoned: "+some(each(up, (*corev1.Node).GetName))
		f.since, f.Remedy = latest(f.since, changed(up[0])), "When its maintenance is over: "+p.command("", "uncordon %s", up[0].Name)
		return true
	}
	usable := filter(open, func(node *corev1.Node) bool { return untolerated(&pod.Spec, node) == nil })
	if len(usable) == 0 {
		taint := untolerated(&pod.Spec, open[0])
		f.Code = TaintNotTolerated
		f.Message = fmt.Sprintf("every node that the pod could use has a taint that it does not tolerate, such as %s on %s", taint.ToString(), open[0].Name)
		f.Remedy = "Add a toleration to the pod template, or remove the taint."
		if passing(*taint) {
			f.patience = retries
		}
		return true
	}
	if !p.tooBig(pod, usable, f) {
		p.crowded(pod, said, f)
	}
	return true
}

// crowded explains a pod that would fit but for other pods or its volumes.
func (p *pass) crowded(pod *corev1.Pod, said string, f *Finding) {
	f.patience = brief
	switch {
	case strings.Contains(said, "free ports"):
		p.hostPortTaken(pod, f)
	case containsAny(said, "Insufficient ", "Too many pods"):
		f.Code, f.patience = InsufficientResources, retries
		f.Message = fmt.Sprintf("no node has enough left for the pod's requests (%s): %s", some(describeRequests(pod)), said)
		f.Evidence, f.Remedy = nil, "Lower the requests, remove other pods, or add a node."
	case containsAny(said, "pod affinity", "anti-affinity", "topology spread"):
		f.Code, f.Message = PlacementRuleUnmet, "no node satisfies "+some(placementRules(&pod.Spec, said))
		f.Remedy = "Add a node, run fewer replicas, or make the rule a preference. A rollout needs room for one more pod unless maxSurge is 0."
	case containsAny(said, "volume node affinity", "PersistentVolume's node affinity", "volume zone", "ReadWriteOncePod"):
		f.Code, f.Message = VolumeUnavailable, "no node that fits the pod can use its volume"
		f.Evidence = append(f.Evidence, p.volumePlaces(pod)...)
		f.Remedy = "Let the pod run where its volume is, and stop any other pod that holds the volume."
	}
	if p.podsLeaving(pod.Namespace) {
		f.patience = max(f.patience, minutes)
	}
}

// podsLeaving tells whether pods are about to give up their room.
func (p *pass) podsLeaving(namespace string) bool {
	type key struct{ namespace string }
	return once(p, key{namespace}, func() bool {
		pods, _ := list[*corev1.Pod](p, podKind, namespace)
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return deleted(pod) && p.age(pod.DeletionTimestamp.Time) < brief })
	})
}
