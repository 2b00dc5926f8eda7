package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// unproven looks twice at a container that has only just started, and that Kubernetes calls Ready.
func (p *pass) unproven(s *Status, pod *corev1.Pod, c container) {
	if c.status.State.Running == nil || p.Probing != ProbeAll {
		return
	}
	if !p.doomed(s, pod, c) && c.ReadinessProbe == nil && c.StartupProbe == nil && p.age(c.status.State.Running.StartedAt.Time) < p.Grace {
		// With no probe, a program that is about to crash is Ready too. Declarations bind nobody, so this holds it only briefly.
		ports := filter(c.Ports, func(port corev1.ContainerPort) bool { return protocol(port.Protocol) == corev1.ProtocolTCP })
		if len(ports) > 0 && !slices.ContainsFunc(ports, func(port corev1.ContainerPort) bool { return p.connect(pod, port.ContainerPort) != refused }) {
			s.wait("has just started, and does not listen yet")
		}
	}
}

// doomed tells whether the kubelet will restart a container, unless its liveness probe's port opens in time.
func (p *pass) doomed(s *Status, pod *corev1.Pod, c container) bool {
	probe, started := c.LivenessProbe, c.status.State.Running.StartedAt.Time
	port := probePort(probe, &pod.Spec)
	if port == 0 || p.age(started) > seconds(probe.InitialDelaySeconds+probe.PeriodSeconds*probe.FailureThreshold)+brief || p.connect(pod, port) != refused {
		return false
	}
	f := Finding{
		Code: ProbeKillsContainer, since: started.Add(seconds(probe.InitialDelaySeconds)), patience: endless,
		Message: fmt.Sprintf("%s will be restarted, because its liveness probe (%s) fails", c, p.quote(pod, describeProbe(probe))),
		Remedy:  "Correct the probe or, if the program is slow to start, add a startupProbe.",
	}
	p.wrongProbePort(pod, c, port, &f)
	s.wait("running, but its liveness probe's port is closed")
	p.flagPod(s, pod, "crash "+c.Name, f)
	return true
}
