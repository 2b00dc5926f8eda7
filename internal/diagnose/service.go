package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

func (p *pass) service(s *Status, svc *corev1.Service) {
	if svc.Spec.Type == corev1.ServiceTypeExternalName {
		s.note("an alias for %s", svc.Spec.ExternalName)
		return
	}
	p.backends(s, svc)
	if svc.Spec.Type == corev1.ServiceTypeLoadBalancer {
		p.loadBalancer(s, svc)
	}
}

// endpoints returns the names of the pods, or else the addresses, that a Service sends traffic to.
func (p *pass) endpoints(svc *corev1.Service) (map[string]bool, bool) {
	type key struct{ namespace string }
	all, ok := list[*discoveryv1.EndpointSlice](p, sliceKind, svc.Namespace)
	index := once(p, key{svc.Namespace}, func() labelIndex[*discoveryv1.EndpointSlice] {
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

func (p *pass) backends(s *Status, svc *corev1.Service) {
	endpoints, slicesKnown := p.endpoints(svc)
	s.note("%s", count(len(endpoints), "ready endpoint"))
	if len(endpoints) == 0 && slicesKnown {
		s.wait("no ready endpoints")
	}
	if len(svc.Spec.Selector) == 0 {
		p.withoutSelector(s, svc, slicesKnown)
		return
	}
	index, podsKnown := p.podsByLabel(svc.Namespace)
	if !podsKnown {
		if len(endpoints) == 0 {
			s.cannotTell()
		}
		return
	}
	pods := filter(index.matching(svc.Spec.Selector), func(pod *corev1.Pod) bool { return !ended(pod) && !deleted(pod) })
	workloads := p.servers(svc.Namespace).matching(svc.Spec.Selector)
	serving := filter(pods, func(pod *corev1.Pod) bool { return endpoints[pod.Name] || !slicesKnown && podReady(pod) })
	if !slicesKnown {
		s.note("%s", count(len(serving), "ready pod"))
	}
	portsFit := p.declaredPorts(s, svc, pods, workloads)

	// A container that keeps crashing is Ready for moments.
	steady := func(pod *corev1.Pod) bool {
		return svc.Spec.PublishNotReadyAddresses && pod.Status.Phase == corev1.PodRunning || podReady(pod) && !p.object(podKind, pod).explained()
	}
	switch {
	case slices.ContainsFunc(serving, steady):
		if portsFit {
			p.listeners(s, svc, serving)
			p.shutOff(s, svc, serving)
		}
		p.awaitOthers(s, workloads, serving)
	case len(pods) == 0 && len(workloads) == 0:
		s.wait("no endpoints")
		p.unmatched(s, svc)
	default:
		s.waiting = true
		p.awaitBackend(s, svc, pods, workloads)
	}
}

func (p *pass) withoutSelector(s *Status, svc *corev1.Service, slicesKnown bool) {
	if !slicesKnown {
		s.cannotTell()
	}
	if !s.waiting || s.unknown {
		return
	}
	f := Finding{
		Code: NoEndpoints, since: changed(svc), patience: brief,
		Message: "it has no selector, and no EndpointSlice gives it a ready address",
		Remedy:  fmt.Sprintf("Add a selector, or an EndpointSlice with the label %s=%s.", discoveryv1.LabelServiceName, svc.Name),
	}
	if _, controlled := controllerOf(svc); controlled || len(svc.Spec.Ports) == 0 {
		// Operators fill these in when they elect a leader, or never.
		f.effect, s.waiting = informs, false
	}
	p.flag(s, f)
}

// awaitBackend follows a Service that nothing serves yet. One good pod would do, so it is blocked only if all are.
func (p *pass) awaitBackend(s *Status, svc *corev1.Service, pods []*corev1.Pod, workloads []workload) {
	var sources, ofPods []*Status
	for _, w := range workloads {
		if !w.off {
			sources = append(sources, p.object(w.GroupKind(), w.object))
		}
	}
	for _, pod := range pods {
		ofPods = append(ofPods, p.object(podKind, pod))
	}
	hopeful := func(s *Status) bool { return !s.blocked() }
	switch {
	case len(sources) == 0 && len(pods) == 0:
		p.switchedOff(s, svc, workloads[0])
	case slices.ContainsFunc(sources, hopeful):
		s.adopt(filter(sources, hopeful)...)
	case slices.ContainsFunc(ofPods, hopeful):
		s.adopt(filter(ofPods, hopeful)...)
	case len(sources) > 0:
		s.adopt(sources...)
	default:
		s.adopt(ofPods...)
	}
	if len(s.Children) > 0 && !s.explained() && !slices.ContainsFunc(s.Children, func(s *Status) bool { return !s.ready() }) {
		since := changed(svc)
		for _, pod := range pods {
			since = latest(since, podCondition(pod, corev1.PodReady).LastTransitionTime.Time)
		}
		if len(pods) > 0 && p.age(since) > brief {
			p.flag(s, Finding{
				Code: NoEndpoints, since: since, patience: retries, Message: "its pods are ready, but no EndpointSlice lists them",
				Remedy: "Check that the pods have addresses of the Service's IP family, and that kube-controller-manager runs.",
			})
		}
	}
}

func (p *pass) switchedOff(s *Status, svc *corev1.Service, w workload) {
	f := Finding{
		Code: NoReplicas, Object: w.Ref, since: latest(changed(svc), changed(w.object)),
		Message: fmt.Sprintf("%s is scaled to 0 replicas, so nothing is behind Service %s", w, svc.Name),
		Remedy:  p.command(w.Namespace, "scale %s --replicas=1", w.arg()),
	}
	if w.GroupKind() == daemonSetKind {
		f = p.runsNowhere(w)
	}
	if p.Scope.Survey && !exposed(svc) && p.Scope.Namespace == "" {
		// Among all of a cluster's Services, some are off on purpose.
		f.effect, s.waiting = advises, false
	}
	p.flag(s, f)
}

func exposed(svc *corev1.Service) bool { return svc.Spec.Type != corev1.ServiceTypeClusterIP }

// awaitOthers gives a second workload that the selector matches a moment to start, since it may not belong there.
func (p *pass) awaitOthers(s *Status, workloads []workload, serving []*corev1.Pod) {
	if len(workloads) < 2 {
		return
	}
	for _, w := range workloads {
		if w.off || w.GroupKind() == podKind || p.age(w.object.GetCreationTimestamp().Time) > retries ||
			slices.ContainsFunc(serving, func(pod *corev1.Pod) bool { return p.workloadOf(pod).Ref == w.Ref }) {
			continue
		}
		if !p.object(w.GroupKind(), w.object).explained() {
			s.wait("%s; the selector also matches %s, which is starting", s.Note, w)
			return
		}
	}
}
