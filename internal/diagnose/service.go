package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

func (d *diagnosis) checkService(s *Status, svc *corev1.Service) {
	if svc.Spec.Type == corev1.ServiceTypeExternalName {
		s.note("an alias for %s", svc.Spec.ExternalName)
		return
	}
	d.checkBackends(s, svc)
	if svc.Spec.Type == corev1.ServiceTypeLoadBalancer {
		d.checkLoadBalancer(s, svc)
	}
}

// endpoints returns the names of the pods, or else the addresses, that a Service sends traffic to.
func (d *diagnosis) endpoints(svc *corev1.Service) (map[string]bool, bool) {
	type key struct{ namespace string }
	all, ok := list[*discoveryv1.EndpointSlice](d, sliceKind, svc.Namespace)
	index := once(d, key{svc.Namespace}, func() labelIndex[*discoveryv1.EndpointSlice] {
		return indexLabels(all, (*discoveryv1.EndpointSlice).GetLabels)
	})
	ready := map[string]bool{}
	for _, slice := range index.byLabel[label{discoveryv1.LabelServiceName, svc.Name}] {
		for _, e := range slice.Endpoints {
			switch {
			case e.Conditions.Ready != nil && !*e.Conditions.Ready, len(e.Addresses) == 0, len(slice.Ports) == 0 && len(svc.Spec.Ports) > 0:
			case e.TargetRef != nil:
				ready[e.TargetRef.Name] = true
			default:
				ready[e.Addresses[0]] = true
			}
		}
	}
	return ready, ok
}

func (d *diagnosis) checkBackends(s *Status, svc *corev1.Service) {
	endpoints, slicesKnown := d.endpoints(svc)
	s.note("%s", count(len(endpoints), "ready endpoint"))
	if len(endpoints) == 0 && slicesKnown {
		s.wait("no ready endpoints")
	}
	if len(svc.Spec.Selector) == 0 {
		d.checkWithoutSelector(s, svc, slicesKnown)
		return
	}
	index, podsKnown := d.podsByLabel(svc.Namespace)
	if !podsKnown {
		if len(endpoints) == 0 {
			s.markUnknown()
		}
		return
	}
	pods := filter(index.matching(svc.Spec.Selector), func(pod *corev1.Pod) bool { return !isTerminated(pod) && !deleted(pod) })
	workloads := d.servers(svc.Namespace).matching(svc.Spec.Selector)
	serving := filter(pods, func(pod *corev1.Pod) bool { return endpoints[pod.Name] || !slicesKnown && podReady(pod) })
	if !slicesKnown {
		s.note("%s", count(len(serving), "ready pod"))
	}
	portsFit := d.checkDeclaredPorts(s, svc, pods, workloads)

	// A container that keeps crashing is Ready for moments.
	stable := func(pod *corev1.Pod) bool {
		return svc.Spec.PublishNotReadyAddresses && pod.Status.Phase == corev1.PodRunning ||
			podReady(pod) && !d.checkObject(podKind, pod).explained()
	}
	switch {
	case slices.ContainsFunc(serving, stable):
		if portsFit {
			d.checkListeners(s, svc, serving)
			d.checkNetworkPolicies(s, svc, serving)
		}
		d.awaitOthers(s, workloads, serving)
	case len(pods) == 0 && len(workloads) == 0:
		s.wait("no endpoints")
		d.explainUnmatchedSelector(s, svc)
	default:
		s.waiting = true
		d.awaitBackend(s, svc, pods, workloads)
	}
}

func (d *diagnosis) checkWithoutSelector(s *Status, svc *corev1.Service, slicesKnown bool) {
	if !slicesKnown {
		s.markUnknown()
	}
	if !s.waiting || s.unknown {
		return
	}
	f := Finding{
		Code: NoEndpoints, since: lastChanged(svc), extraGrace: graceBrief,
		Message: "it has no selector, and no EndpointSlice gives it a ready address",
		Remedy:  fmt.Sprintf("Add a selector, or an EndpointSlice with the label %s=%s.", discoveryv1.LabelServiceName, svc.Name),
	}
	if _, controlled := controllerOf(svc); controlled || len(svc.Spec.Ports) == 0 {
		// Operators fill these in when they elect a leader, or never.
		f.effect = informs
		s.waiting = false
	}
	d.addFinding(s, f)
}

// awaitBackend checks a Service that nothing serves yet. One good pod is enough, so the Service is blocked only if all pods are.
func (d *diagnosis) awaitBackend(s *Status, svc *corev1.Service, pods []*corev1.Pod, workloads []workload) {
	var sources, ofPods []*Status
	for _, w := range workloads {
		if !w.scaledToZero {
			sources = append(sources, d.checkObject(w.GroupKind(), w.object))
		}
	}
	for _, pod := range pods {
		ofPods = append(ofPods, d.checkObject(podKind, pod))
	}
	notBlocked := func(s *Status) bool { return !s.blocked() }
	switch {
	case len(sources) == 0 && len(pods) == 0:
		d.explainScaledToZero(s, svc, workloads[0])
	case slices.ContainsFunc(sources, notBlocked):
		s.addChildren(filter(sources, notBlocked)...)
	case slices.ContainsFunc(ofPods, notBlocked):
		s.addChildren(filter(ofPods, notBlocked)...)
	case len(sources) > 0:
		s.addChildren(sources...)
	default:
		s.addChildren(ofPods...)
	}
	if len(s.Children) > 0 && !s.explained() && !slices.ContainsFunc(s.Children, func(s *Status) bool { return !s.ready() }) {
		since := lastChanged(svc)
		for _, pod := range pods {
			since = latest(since, podCondition(pod, corev1.PodReady).LastTransitionTime.Time)
		}
		if len(pods) > 0 && d.age(since) > graceBrief {
			d.addFinding(s, Finding{
				Code: NoEndpoints, since: since, extraGrace: graceRetries, Message: "its pods are ready, but no EndpointSlice lists them",
				Remedy: "Check that the pods have addresses of the Service's IP family, and that kube-controller-manager runs.",
			})
		}
	}
}

func (d *diagnosis) explainScaledToZero(s *Status, svc *corev1.Service, w workload) {
	f := Finding{
		Code: NoReplicas, Object: w.Ref, since: latest(lastChanged(svc), lastChanged(w.object)),
		Message: fmt.Sprintf("%s is scaled to 0 replicas, so nothing is behind Service %s", w, svc.Name),
		Remedy:  d.command(w.Namespace, "scale %s --replicas=1", w.arg()),
	}
	if w.GroupKind() == daemonSetKind {
		f = d.runsNowhere(w)
	}
	if d.Scope.Survey && !exposed(svc) && d.Scope.Namespace == "" {
		// Among all of a cluster's Services, some are off on purpose.
		f.effect = advises
		s.waiting = false
	}
	d.addFinding(s, f)
}

func exposed(svc *corev1.Service) bool { return svc.Spec.Type != corev1.ServiceTypeClusterIP }

// awaitOthers gives a second workload that the selector matches a moment to start, since it may not belong there.
func (d *diagnosis) awaitOthers(s *Status, workloads []workload, serving []*corev1.Pod) {
	if len(workloads) < 2 {
		return
	}
	for _, w := range workloads {
		if w.scaledToZero || w.GroupKind() == podKind || d.age(w.object.GetCreationTimestamp().Time) > graceRetries ||
			slices.ContainsFunc(serving, func(pod *corev1.Pod) bool { return d.workloadOf(pod).Ref == w.Ref }) {
			continue
		}
		if !d.checkObject(w.GroupKind(), w.object).explained() {
			s.wait("%s; the selector also matches %s, which is starting", s.Note, w)
			return
		}
	}
}
