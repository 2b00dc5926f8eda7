package diagnose

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// maxSamples bounds the workloads of one Service that are connected to.
const maxSamples = 8

// sample is one pod that represents its workload.
type sample struct {
	workload
	pod      *corev1.Pod
	port     int32
	declared bool
	outcome  outcome
}

// checkListeners connects to each TCP port of a Service, in one pod of each workload behind it.
func (d *diagnosis) checkListeners(s *Status, svc *corev1.Service, serving []*corev1.Pod) {
	var samples []sample
	// The oldest pod has had the most time to start.
	oldestFirst := func(a, b *corev1.Pod) int { return lastStart(a).Compare(lastStart(b)) }
	for _, pod := range slices.SortedStableFunc(slices.Values(serving), oldestFirst) {
		w := d.workloadOf(pod)
		if podReady(pod) && len(samples) < maxSamples && !slices.ContainsFunc(samples, func(s sample) bool { return s.Ref == w.Ref }) {
			samples = append(samples, sample{workload: w, pod: pod})
		}
	}
	anyOpen := false
	dead := map[int]sample{}
	for i, port := range svc.Spec.Ports {
		if protocol(port.Protocol) != corev1.ProtocolTCP {
			anyOpen = true
			continue
		}
		tried := d.probeSamples(port, samples)
		good, someGood := find(tried, func(s sample) bool { return s.outcome == accepted || s.outcome == untried && s.declared })
		bad := filter(tried, func(s sample) bool { return s.outcome == refused })
		anyOpen = anyOpen || someGood
		switch {
		case len(bad) > 0 && !someGood:
			dead[i] = bad[0]
		case len(bad) > 0 && bad[0].declared && len(svc.Spec.Ports) == 1:
			d.addFinding(s, d.nothingListening(svc, i, bad[0]))
		case len(bad) > 0:
			d.addFinding(s, d.tooWide(svc, good, bad[0]))
		case someGood:
			if stray, ok := find(tried, func(s sample) bool { return !s.declared && s.outcome == untried }); ok && good.declared {
				d.addFinding(s, d.tooWide(svc, good, stray))
			}
		}
	}
	for _, i := range slices.Sorted(maps.Keys(dead)) {
		f := d.nothingListening(svc, i, dead[i])
		switch {
		case f.Code != NothingListening:
		case svc.Spec.ClusterIP == corev1.ClusterIPNone:
			f.effect = informs // A headless Service only provides names, and its ports are often placeholders.
		case anyOpen && dead[i].declared:
			// Charts often publish a port for a feature that is off.
			f.effect, f.extraGrace = delays, 0
		}
		d.addFinding(s, f)
	}
	if len(samples) > 1 && len(s.findings) == 0 {
		d.addFinding(s, Finding{
			Code: SelectorTooWide, effect: informs,
			Message: "traffic is shared between " + joinFirstFew(each(samples, sample.String)),
			Remedy:  "That is right for a canary. Otherwise add a label to the selector that only one of them has.",
		})
	}
}

func (d *diagnosis) probeSamples(port corev1.ServicePort, samples []sample) (tried []sample) {
	for _, s := range samples {
		// Pods that lack a named port get none of its traffic.
		s.port, s.declared = resolve(target(port), port.Protocol, &s.pod.Spec)
		if s.port == 0 {
			continue
		}
		if !s.declared || d.Probing != ProbeUndeclared {
			s.outcome = d.connect(s.pod, s.port)
		}
		tried = append(tried, s)
	}
	return tried
}

func (d *diagnosis) nothingListening(svc *corev1.Service, i int, dead sample) Finding {
	if f, ok := d.loopbackOnly(dead.pod, dead.port); ok {
		return f
	}
	port := svc.Spec.Ports[i]
	f := Finding{
		Code: NothingListening, Key: fmt.Sprint("listener ", svc.Namespace, "/", svc.Name), since: latest(lastChanged(svc), lastStart(dead.pod)),
		Message: fmt.Sprintf("port %d forwards to port %d of %s, where nothing listens", port.Port, dead.port, dead),
		Evidence: []string{
			fmt.Sprintf("pod %s refuses connections to %s:%d", dead.pod.Name, dead.pod.Status.PodIP, dead.port),
			"the containers declare: " + joinFirstFew(each(portsOf(&dead.pod.Spec), describePort)),
		},
		Remedy: "Set targetPort to the port that the program listens on. If it is only slow to start, give it a readiness probe.",
	}
	other := d.otherListener(dead.pod, dead.port, port.Port)
	if other != 0 {
		f.Message += fmt.Sprintf("; the pod does listen on %d", other)
		if len(svc.Spec.Ports) == 1 {
			f.Remedy = d.patchPort(svc, i, "targetPort", fmt.Sprint(other))
		}
	}
	if !slices.ContainsFunc(dead.pod.Spec.Containers, func(c corev1.Container) bool { return c.ReadinessProbe != nil }) {
		f.since = latest(f.since, lastStart(dead.pod).Add(graceBrief)) // Without a probe, nothing shows that it has opened all its ports.
	}
	if other == 0 || dead.declared {
		log := d.log(dead.pod, dead.pod.Spec.Containers[0].Name, Log, "")
		f.since = lastStart(dead.pod)
		f.extraGrace = d.graceForStart(log)
		f.Evidence = append(f.Evidence, log.evidence()...)
	}
	return f
}

func (d *diagnosis) tooWide(svc *corev1.Service, good, stray sample) Finding {
	f := Finding{
		Code: SelectorTooWide, since: latest(lastChanged(svc), lastStart(stray.pod)),
		Message: fmt.Sprintf("the selector %s also matches the pods of %s, which do not listen on port %d, so a share of the connections fails",
			labels.Set(svc.Spec.Selector), stray, stray.port),
		Evidence: []string{
			fmt.Sprintf("the pods of %s have %s", good, labels.Set(good.labels)),
			fmt.Sprintf("the pods of %s have %s", stray, labels.Set(stray.labels)),
		},
		Remedy: fmt.Sprintf("Give the pods of %s a label of their own, and add it to the selector.", good),
	}
	for _, key := range slices.Sorted(maps.Keys(good.labels)) {
		if good.labels[key] != stray.labels[key] && good.object != nil {
			f.Remedy = d.command(svc.Namespace, `patch service/%s -p '{"spec":{"selector":{%q:%q}}}'`, svc.Name, key, good.labels[key])
			break
		}
	}
	switch {
	case stray.outcome == untried:
		f.effect = informs
		f.Message = fmt.Sprintf("the selector also matches the pods of %s, which do not declare port %d", stray, stray.port)
	case stray.GroupKind() == jobKind, stray.declared, !good.declared:
		f.extraGrace = graceSlowStart // It may end, or be a canary that is still starting.
	}
	return f
}
