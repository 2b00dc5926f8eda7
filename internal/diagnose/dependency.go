package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var hostLabel = regexp.MustCompile(`[a-z0-9]([-a-z0-9]*[a-z0-9])?`)

// allowForDependency adjusts the finding of a container that names another Service.
// Programs often fail until their database is up, and then recover by themselves.
func (d *diagnosis) allowForDependency(s *Status, pod *corev1.Pod, c container, log logTail, f *Finding) {
	words := slices.Concat(c.Command, c.Args, log.lines, each(c.Env, func(v corev1.EnvVar) string { return v.Value }))
	for _, name := range distinct(hostLabel.FindAllString(strings.Join(words, " "), 500)) {
		svc, is := get[*corev1.Service](d, ref(serviceKind, pod.Namespace, name))
		if is != present || selects(svc.Spec.Selector, pod.Labels) {
			continue
		}
		if endpoints, ok := d.endpoints(svc); !ok || len(endpoints) > 0 {
			d.allowForRetry(svc, c, f)
			continue
		}
		f.Evidence = append([]string{fmt.Sprintf("it names Service %s, which has no ready endpoints", name)}, f.Evidence...)
		needed := d.checkObject(serviceKind, svc)
		inLog := slices.Contains(hostLabel.FindAllString(log.errorLine(), -1), name)
		if needed.explained() && !inLog && !c.init {
			continue // The name may appear by chance, so the container's failure stays a separate cause.
		}
		s.addChildren(needed)
		f.extraGrace = max(f.extraGrace, graceMinutes)
		if needed.explained() {
			f.extraGrace = graceForever
		}
	}
}

// allowForRetry waits for the next run of a container whose last run began before a Service that it names was ready.
func (d *diagnosis) allowForRetry(svc *corev1.Service, c container, f *Finding) {
	run := c.status.State.Terminated
	if run == nil && c.status.State.Running == nil {
		run = c.status.LastTerminationState.Terminated
	}
	index, _ := d.podsByLabel(svc.Namespace)
	ready := filter(index.matching(svc.Spec.Selector), podReady)
	if run == nil || len(ready) == 0 || slices.ContainsFunc(ready, func(pod *corev1.Pod) bool {
		return podCondition(pod, corev1.PodReady).LastTransitionTime.Time.Before(run.StartedAt.Time)
	}) {
		return
	}
	f.extraGrace = graceForever
	f.Evidence = append([]string{fmt.Sprintf("Service %s, which it names, has become ready since", svc.Name)}, f.Evidence...)
}
