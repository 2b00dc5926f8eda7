package diagnose

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// unseen tells whether a workload's controller has yet to act on its spec, so that its status is of an older one.
func unseen(s *Status, o Object, observed int64) bool {
	if observed < o.GetGeneration() {
		s.wait("waiting for its controller")
	}
	return s.waiting
}

// adoptPods judges the pods that a controller has made, and returns those that are meant to run.
func (p *pass) adoptPods(s *Status, owner Object) (live []*corev1.Pod) {
	pods, known := owned[*corev1.Pod](p, podKind, owner)
	if !known && s.waiting {
		s.unknown = !p.now.Before(changed(owner).Add(minutes))
	}
	for _, pod := range pods {
		if !ended(pod) && !deleted(pod) {
			live = append(live, pod)
			s.adopt(p.object(podKind, pod))
		} else if deleted(pod) && s.waiting && p.age(pod.DeletionTimestamp.Time) > 0 {
			// A StatefulSet or DaemonSet replaces a pod only once it is gone.
			if _, replaced := owner.(*appsv1.ReplicaSet); !replaced {
				s.adopt(p.object(podKind, pod))
			}
		}
	}
	failed := filter(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" && p.age(pod.CreationTimestamp.Time) < minutes
	})
	if s.waiting && len(failed) >= loopRuns && !s.explained() {
		// Nodes reject or evict them as fast as they are made.
		p.flagPod(s, failed[0], "failure", p.failure(failed[0]))
	}
	return live
}

func (p *pass) deployment(s *Status, d *appsv1.Deployment) {
	if unseen(s, d, d.Status.ObservedGeneration) {
		return
	}
	want, status := replicas(d.Spec.Replicas), d.Status
	old := status.Replicas - status.UpdatedReplicas
	sets, _ := owned[*appsv1.ReplicaSet](p, replicaSetKind, d)
	current, found := find(sets, func(rs *appsv1.ReplicaSet) bool {
		return rs.Annotations[revisionAnnotation] == d.Annotations[revisionAnnotation]
	})
	s.note("%d of %d ready", status.AvailableReplicas, want)
	s.waiting = status.UpdatedReplicas < want || old > 0 || status.AvailableReplicas < want
	if old > 0 && found {
		s.note("rolling out: %d of %d new pods ready; old pods that still serve: %d",
			current.Status.ReadyReplicas, want, max(status.ReadyReplicas-current.Status.ReadyReplicas, 0))
	}
	if d.Spec.Paused && (status.UpdatedReplicas < want && status.Replicas == 0 && !found || old > 0) {
		s.note("%d of %d pods have the new template", status.UpdatedReplicas, want)
		p.flag(s, Finding{
			Code: RolloutPaused, since: changed(d), Message: "the rollout is paused, so the changed pod template is not rolled out",
			Remedy: p.command(d.Namespace, "rollout resume deployment/%s", d.Name),
		})
		return
	}
	if found {
		p.replicasOf(s, current)
	}
	if !s.waiting || s.explained() {
		return
	}
	for _, rs := range sets {
		if pods, _ := owned[*corev1.Pod](p, podKind, rs); d.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
			for _, pod := range filter(pods, func(pod *corev1.Pod) bool { return deleted(pod) }) {
				s.adopt(p.object(podKind, pod))
			}
		}
	}
	if c, ok := find(status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
	}); ok && !s.explained() {
		f := Finding{
			Code: RolloutStuck, since: latest(c.LastUpdateTime.Time, changed(d)), Message: sentence("the rollout makes no progress", c.Reason, c.Message),
			Remedy: "See: " + p.command(d.Namespace, "describe deployment/%s", d.Name),
		}
		if slices.ContainsFunc(s.Children, func(s *Status) bool { return !s.ready() }) {
			f.patience = minutes // The deadline stops nothing, and the pods are on their way.
		}
		p.flag(s, f)
	}
}

func (p *pass) replicaSet(s *Status, rs *appsv1.ReplicaSet) {
	if !unseen(s, rs, rs.Status.ObservedGeneration) {
		s.note("%d of %d ready", rs.Status.AvailableReplicas, replicas(rs.Spec.Replicas))
		s.waiting = rs.Status.AvailableReplicas < replicas(rs.Spec.Replicas)
		p.replicasOf(s, rs)
	}
}

func (p *pass) replicasOf(s *Status, rs *appsv1.ReplicaSet) {
	if live := p.adoptPods(s, rs); len(live) < int(replicas(rs.Spec.Replicas)) && s.waiting {
		c, _ := find(rs.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure })
		p.creation(s, rs, &rs.Spec.Template.Spec, refusal{c.Message, c.LastTransitionTime.Time})
	}
}

func (p *pass) statefulSet(s *Status, set *appsv1.StatefulSet) {
	if unseen(s, set, set.Status.ObservedGeneration) {
		return
	}
	want, status, strategy := replicas(set.Spec.Replicas), set.Status, set.Spec.UpdateStrategy
	toUpdate := want
	if strategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		toUpdate = 0
	} else if strategy.RollingUpdate != nil && strategy.RollingUpdate.Partition != nil {
		toUpdate -= *strategy.RollingUpdate.Partition
	}
	s.note("%d of %d ready", status.AvailableReplicas, want)
	s.waiting = status.AvailableReplicas < want || status.Replicas > want
	if status.UpdatedReplicas < toUpdate {
		s.wait("%s, %d updated", s.Note, status.UpdatedReplicas)
	}
	live := p.adoptPods(s, set)
	for _, pod := range live {
		child := p.object(podKind, pod)
		fault, faulty := find(child.findings, func(f Finding) bool { return f.effect == blocks && f.patience != endless })
		if toUpdate <= 0 && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType ||
			pod.Labels[appsv1.StatefulSetRevisionLabel] == status.UpdateRevision || !faulty {
			continue
		}
		// The template has been mended since, so the pod's own fault is no longer the cause.
		s.Children = slices.DeleteFunc(s.Children, func(s *Status) bool { return s == child })
		s.waiting = true
		p.flag(s, Finding{
			Code: RolloutStuck, since: latest(changed(set), fault.since.Add(fault.patience)), Evidence: []string{child.line(), fault.Message},
			Message: fmt.Sprintf("pod %s has an older template and is not ready, and a StatefulSet does not replace such a pod by itself", pod.Name),
			Remedy:  p.command(set.Namespace, "delete pod/%s", pod.Name),
		})
	}
	if len(live) < int(want) && s.waiting {
		p.creation(s, set, &set.Spec.Template.Spec, refusal{})
	}
}

func (p *pass) daemonSet(s *Status, set *appsv1.DaemonSet) {
	if unseen(s, set, set.Status.ObservedGeneration) {
		// Its controller writes no status while its pods are refused.
		p.creation(s, set, &set.Spec.Template.Spec, refusal{})
		return
	}
	want, status := set.Status.DesiredNumberScheduled, set.Status
	if want == 0 {
		s.note("runs on no node")
		f := p.runsNowhere(asWorkload(daemonSetKind, set))
		// Charts and clouds bring DaemonSets for kinds of node that a cluster may never have.
		if !p.onlyWorkload(s.Object) {
			f.effect = informs
		}
		p.flag(s, f)
		return
	}
	s.note("%d of %d ready", status.NumberAvailable, want)
	s.waiting = status.NumberAvailable < want
	rolling := set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType && status.UpdatedNumberScheduled < want
	if rolling {
		s.wait("%s, %d updated", s.Note, status.UpdatedNumberScheduled)
	}
	if live := p.adoptPods(s, set); len(live) < int(want) && s.waiting {
		p.creation(s, set, &set.Spec.Template.Spec, refusal{})
	}
}

func (p *pass) onlyWorkload(r Ref) bool {
	workloads := filter(p.Scope.Objects, func(r Ref) bool { return slices.Contains(workloadKinds, r.GroupKind()) })
	return slices.Equal(workloads, []Ref{r})
}

func (p *pass) runsNowhere(w workload) Finding {
	f := Finding{Code: NoNodeMatches, Message: "the DaemonSet runs on no node", Remedy: "Check its nodeSelector and tolerations."}
	nodes, _ := p.nodes()
	if node, ok := find(nodes, func(node *corev1.Node) bool { return matchesNode(w.spec, node) }); ok {
		if taint := untolerated(w.spec, node); taint != nil {
			f.Code, f.Message = TaintNotTolerated, fmt.Sprintf("%s: it does not tolerate %s on %s", f.Message, taint.ToString(), node.Name)
		}
	} else if len(nodes) > 0 {
		noNodeMatches(w.spec, nodes, &f)
	}
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return p.joining(node) && matchesNode(w.spec, node) }) {
		f.patience = minutes
	}
	f.Object, f.Key, f.since = w.Ref, "nowhere "+w.id(), changed(w.object)
	return f
}
