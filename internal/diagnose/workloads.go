package diagnose

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// statusIsStale reports whether a workload's controller has yet to act on its spec, so that its status describes an older one.
func statusIsStale(s *Status, o Object, observed int64) bool {
	if observed < o.GetGeneration() {
		s.wait("waiting for its controller")
	}
	return s.waiting
}

// addPods checks the pods that a controller has created, and returns those that are meant to run.
func (d *diagnosis) addPods(s *Status, owner Object) (live []*corev1.Pod) {
	pods, known := owned[*corev1.Pod](d, podKind, owner)
	if !known && s.waiting {
		s.unknown = !d.now.Before(lastChanged(owner).Add(graceMinutes))
	}
	for _, pod := range pods {
		if !isTerminated(pod) && !deleted(pod) {
			live = append(live, pod)
			s.addChildren(d.checkObject(podKind, pod))
		} else if deleted(pod) && s.waiting && d.age(pod.DeletionTimestamp.Time) > 0 {
			// A StatefulSet or DaemonSet replaces a pod only once it is deleted.
			if _, replaced := owner.(*appsv1.ReplicaSet); !replaced {
				s.addChildren(d.checkObject(podKind, pod))
			}
		}
	}
	failed := filter(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" && d.age(pod.CreationTimestamp.Time) < graceMinutes
	})
	if s.waiting && len(failed) >= loopRuns && !s.explained() {
		// Nodes reject or evict them as fast as they are created.
		d.addPodFinding(s, failed[0], "failure", d.explainPodFailure(failed[0]))
	}
	return live
}

func (d *diagnosis) checkDeployment(s *Status, deploy *appsv1.Deployment) {
	if statusIsStale(s, deploy, deploy.Status.ObservedGeneration) {
		return
	}
	want, status := replicas(deploy.Spec.Replicas), deploy.Status
	old := status.Replicas - status.UpdatedReplicas
	sets, _ := owned[*appsv1.ReplicaSet](d, replicaSetKind, deploy)
	current, found := find(sets, func(rs *appsv1.ReplicaSet) bool {
		return rs.Annotations[revisionAnnotation] == deploy.Annotations[revisionAnnotation]
	})
	s.note("%d of %d ready", status.AvailableReplicas, want)
	s.waiting = status.UpdatedReplicas < want || old > 0 || status.AvailableReplicas < want
	if old > 0 && found {
		s.note("rolling out: %d of %d new pods ready; old pods that still serve: %d",
			current.Status.ReadyReplicas, want, max(status.ReadyReplicas-current.Status.ReadyReplicas, 0))
	}
	if deploy.Spec.Paused && (status.UpdatedReplicas < want && status.Replicas == 0 && !found || old > 0) {
		s.note("%d of %d pods have the new template", status.UpdatedReplicas, want)
		d.addFinding(s, Finding{
			Code: RolloutPaused, since: lastChanged(deploy), Message: "the rollout is paused, so the changed pod template is not rolled out",
			Remedy: d.command(deploy.Namespace, "rollout resume deployment/%s", deploy.Name),
		})
		return
	}
	if found {
		d.checkReplicas(s, current)
	}
	if !s.waiting || s.explained() {
		return
	}
	for _, rs := range sets {
		if pods, _ := owned[*corev1.Pod](d, podKind, rs); deploy.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
			for _, pod := range filter(pods, func(pod *corev1.Pod) bool { return deleted(pod) }) {
				s.addChildren(d.checkObject(podKind, pod))
			}
		}
	}
	if c, ok := find(status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
	}); ok && !s.explained() {
		f := Finding{
			Code: RolloutStuck, since: latest(c.LastUpdateTime.Time, lastChanged(deploy)),
			Message: sentence("the rollout makes no progress", c.Reason, c.Message),
			Remedy:  "See: " + d.command(deploy.Namespace, "describe deployment/%s", deploy.Name),
		}
		if slices.ContainsFunc(s.Children, func(s *Status) bool { return !s.ready() }) {
			f.extraGrace = graceMinutes // The progress deadline stops nothing, and the pods are still starting.
		}
		d.addFinding(s, f)
	}
}

func (d *diagnosis) checkReplicaSet(s *Status, rs *appsv1.ReplicaSet) {
	if !statusIsStale(s, rs, rs.Status.ObservedGeneration) {
		s.note("%d of %d ready", rs.Status.AvailableReplicas, replicas(rs.Spec.Replicas))
		s.waiting = rs.Status.AvailableReplicas < replicas(rs.Spec.Replicas)
		d.checkReplicas(s, rs)
	}
}

func (d *diagnosis) checkReplicas(s *Status, rs *appsv1.ReplicaSet) {
	if live := d.addPods(s, rs); len(live) < int(replicas(rs.Spec.Replicas)) && s.waiting {
		c, _ := find(rs.Status.Conditions, func(c appsv1.ReplicaSetCondition) bool { return c.Type == appsv1.ReplicaSetReplicaFailure })
		d.checkPodCreation(s, rs, &rs.Spec.Template.Spec, refusal{c.Message, c.LastTransitionTime.Time})
	}
}

func (d *diagnosis) checkStatefulSet(s *Status, set *appsv1.StatefulSet) {
	if statusIsStale(s, set, set.Status.ObservedGeneration) {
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
	live := d.addPods(s, set)
	for _, pod := range live {
		child := d.checkObject(podKind, pod)
		cause, failing := find(child.findings, func(f Finding) bool { return f.effect == blocks && f.extraGrace != graceForever })
		if toUpdate <= 0 && strategy.Type != appsv1.OnDeleteStatefulSetStrategyType ||
			pod.Labels[appsv1.StatefulSetRevisionLabel] == status.UpdateRevision || !failing {
			continue
		}
		// The template has been fixed since, so the pod's own failure is no longer the cause.
		s.Children = slices.DeleteFunc(s.Children, func(s *Status) bool { return s == child })
		s.waiting = true
		d.addFinding(s, Finding{
			Code: RolloutStuck, since: latest(lastChanged(set), cause.since.Add(cause.extraGrace)),
			Evidence: []string{child.line(), cause.Message},
			Message: fmt.Sprintf(
				"pod %s has an older template and is not ready, and a StatefulSet does not replace such a pod by itself", pod.Name),
			Remedy: d.command(set.Namespace, "delete pod/%s", pod.Name),
		})
	}
	if len(live) < int(want) && s.waiting {
		d.checkPodCreation(s, set, &set.Spec.Template.Spec, refusal{})
	}
}

func (d *diagnosis) checkDaemonSet(s *Status, set *appsv1.DaemonSet) {
	if statusIsStale(s, set, set.Status.ObservedGeneration) {
		// Its controller writes no status while its pods are refused.
		d.checkPodCreation(s, set, &set.Spec.Template.Spec, refusal{})
		return
	}
	want, status := set.Status.DesiredNumberScheduled, set.Status
	if want == 0 {
		s.note("runs on no node")
		f := d.runsNowhere(asWorkload(daemonSetKind, set))
		// Charts and clouds install DaemonSets for kinds of node that a cluster may never have.
		if !d.onlyWorkload(s.Object) {
			f.effect = informs
		}
		d.addFinding(s, f)
		return
	}
	s.note("%d of %d ready", status.NumberAvailable, want)
	s.waiting = status.NumberAvailable < want
	rolling := set.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType && status.UpdatedNumberScheduled < want
	if rolling {
		s.wait("%s, %d updated", s.Note, status.UpdatedNumberScheduled)
	}
	if live := d.addPods(s, set); len(live) < int(want) && s.waiting {
		d.checkPodCreation(s, set, &set.Spec.Template.Spec, refusal{})
	}
}

func (d *diagnosis) onlyWorkload(r Ref) bool {
	workloads := filter(d.Scope.Objects, func(r Ref) bool { return slices.Contains(workloadKinds, r.GroupKind()) })
	return slices.Equal(workloads, []Ref{r})
}

func (d *diagnosis) runsNowhere(w workload) Finding {
	f := Finding{Code: NoNodeMatches, Message: "the DaemonSet runs on no node", Remedy: "Check its nodeSelector and tolerations."}
	nodes, _ := d.nodes()
	if node, ok := find(nodes, func(node *corev1.Node) bool { return matchesNode(w.spec, node) }); ok {
		if taint := untolerated(w.spec, node); taint != nil {
			f.Code = TaintNotTolerated
			f.Message = fmt.Sprintf("%s: it does not tolerate %s on %s", f.Message, taint.ToString(), node.Name)
		}
	} else if len(nodes) > 0 {
		explainNoNodeMatches(w.spec, nodes, &f)
	}
	if len(nodes) == 0 || slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return d.isJoining(node) && matchesNode(w.spec, node) }) {
		f.extraGrace = graceMinutes
	}
	f.Object = w.Ref
	f.Key = "nowhere " + w.id()
	f.since = lastChanged(w.object)
	return f
}
