package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// checkJustStarted verifies a container that has only just started, and that Kubernetes reports as Ready.
func (d *diagnosis) checkJustStarted(s *Status, pod *corev1.Pod, c container) {
	if c.status.State.Running == nil || d.Probing != ProbeAll {
		return
	}
	if !d.willFailLiveness(s, pod, c) && c.ReadinessProbe == nil && c.StartupProbe == nil &&
		d.age(c.status.State.Running.StartedAt.Time) < d.Grace {
		// With no probe, a program that is about to crash is Ready too. Port declarations are
		// not binding, so this delays it only briefly.
		ports := filter(c.Ports, func(port corev1.ContainerPort) bool { return protocol(port.Protocol) == corev1.ProtocolTCP })
		mayListen := func(port corev1.ContainerPort) bool { return d.connect(pod, port.ContainerPort) != refused }
		if len(ports) > 0 && !slices.ContainsFunc(ports, mayListen) {
			s.wait("has just started, and does not listen yet")
		}
	}
}

// willFailLiveness reports whether the kubelet will restart a container unless its liveness probe's port opens in time.
func (d *diagnosis) willFailLiveness(s *Status, pod *corev1.Pod, c container) bool {
	probe, started := c.LivenessProbe, c.status.State.Running.StartedAt.Time
	port := probePort(probe, &pod.Spec)
	if port == 0 || d.age(started) > seconds(probe.InitialDelaySeconds+probe.PeriodSeconds*probe.FailureThreshold)+graceBrief ||
		d.connect(pod, port) != refused {
		return false
	}
	f := Finding{
		Code: ProbeKillsContainer, since: started.Add(seconds(probe.InitialDelaySeconds)), extraGrace: graceForever,
		Message: fmt.Sprintf("%s will be restarted, because its liveness probe (%s) fails", c, d.redact(pod, describeProbe(probe))),
		Remedy:  "Correct the probe or, if the program is slow to start, add a startupProbe.",
	}
	d.explainWrongProbePort(pod, c, port, &f)
	s.wait("running, but its liveness probe's port is closed")
	d.addPodFinding(s, pod, "crash "+c.Name, f)
	return true
}
