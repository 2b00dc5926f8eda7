package diagnose

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// wrongRequest matches the responses of a running server to a probe that it will never accept.
var wrongRequest = regexp.MustCompile(`statuscode: 40[0-5]|HTTP response to HTTPS|malformed HTTP|` +
	`executable file not found|no such file or directory: unknown`)

func describeProbe(probe *corev1.Probe) string {
	switch {
	case probe == nil:
		return "none"
	case probe.HTTPGet != nil:
		return fmt.Sprintf("GET %s on port %s", cmp.Or(probe.HTTPGet.Path, "/"), &probe.HTTPGet.Port)
	case probe.TCPSocket != nil:
		return "TCP port " + probe.TCPSocket.Port.String()
	case probe.GRPC != nil:
		return fmt.Sprint("gRPC port ", probe.GRPC.Port)
	case probe.Exec != nil:
		return sanitize(strings.Join(probe.Exec.Command, " "), 80)
	}
	return "unknown"
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// probeFailureEvent returns the kubelet's latest Event about a container's failed probe, or nil.
func (d *diagnosis) probeFailureEvent(pod *corev1.Pod, c container, probe string) *corev1.Event {
	e, _ := find(d.events(pod), func(e *corev1.Event) bool {
		return e.Reason == "Unhealthy" && c.isAbout(e) && strings.HasPrefix(strings.ToLower(e.Message), probe)
	})
	return e
}

// checkUnready checks a container that runs, but has not passed its probe.
func (d *diagnosis) checkUnready(s *Status, pod *corev1.Pod, c container) {
	name, probe := "readiness", c.ReadinessProbe
	if c.StartupProbe != nil && (c.status.Started == nil || !*c.status.Started) {
		name = "startup"
		probe = c.StartupProbe
	}
	if probe == nil {
		return
	}
	s.wait("running, but its %s probe has not passed", name)
	began := c.status.State.Running.StartedAt.Add(seconds(probe.InitialDelaySeconds))
	if d.now.Before(began) {
		s.wait("running; its %s probe begins after %s", name, seconds(probe.InitialDelaySeconds))
		return
	}
	f := Finding{
		Code: ProbeFailing, since: latest(began, podCondition(pod, corev1.ContainersReady).LastTransitionTime.Time),
		Message: fmt.Sprintf("the %s probe of %s (%s) fails", name, c, d.redact(pod, describeProbe(probe))),
		Remedy:  "Check the probe against the program. If it is only slow to start, give it a startupProbe, or wait with a longer --grace.",
	}
	message := ""
	if e := d.probeFailureEvent(pod, c, name); e != nil {
		message = d.redact(pod, e.Message)
		f.Evidence = []string{message}
	} else if d.age(began) < seconds(probe.PeriodSeconds)+d.Grace {
		return
	}
	port := probePort(probe, &pod.Spec)
	log := d.log(pod, c.Name, Log, "")
	// It takes another period to see that a probe has begun to pass.
	period := seconds(probe.PeriodSeconds * max(probe.SuccessThreshold, 1))
	f.extraGrace = d.graceForStart(log) + max(period-10*time.Second, 0)
	switch {
	case containsAny(message, "strconv.Atoi", "invalid port", "not found in container"):
		f.extraGrace = 0
		f.Message += ": the container declares no port of that name"
	case wrongRequest.MatchString(message):
		// An application server answers 404 until it has loaded its application.
		f.extraGrace = max(graceRetries+period, f.extraGrace-graceSlowStart)
		f.Remedy = "The program is up, but not as the probe expects. Correct the probe's path, scheme or command."
	case port != 0 && !containsAny(message, "statuscode", "Timeout", "deadline") && d.connect(pod, port) == refused:
		if loopback, ok := d.loopbackOnly(pod, port); ok {
			// Databases listen only on loopback while they initialize.
			loopback.extraGrace = max(graceBrief, f.extraGrace-graceSlowStart)
			loopback.Evidence = append(loopback.Evidence, message)
			d.addFinding(s, loopback)
			return
		}
		d.explainWrongProbePort(pod, c, port, &f)
	}
	if name == "startup" && f.extraGrace > graceBrief+period {
		f.extraGrace = graceForever // The probe sets how long the start may take, and the kubelet restarts the container after that.
	}
	f.Evidence = append(f.Evidence, log.evidence()...)
	d.allowForDependency(s, pod, c, log, &f)
	d.addPodFinding(s, pod, "probe "+c.Name, f)
}

// explainWrongProbePort distinguishes a probe of the wrong port from a slow start, by whether the program listens on another port.
func (d *diagnosis) explainWrongProbePort(pod *corev1.Pod, c container, port int32, f *Finding) {
	other := d.otherListener(pod, port, d.targetedPorts(pod)...)
	if other == 0 {
		f.Message += ": nothing listens there"
		return
	}
	f.Message += fmt.Sprintf(": nothing listens there, but the pod does listen on %d", other)
	_, declared := resolve(intstr.FromInt32(port), corev1.ProtocolTCP, &pod.Spec)
	ownPort := len(pod.Spec.Containers) == 1 ||
		slices.ContainsFunc(c.Ports, func(cp corev1.ContainerPort) bool { return cp.ContainerPort == other })
	if !declared && ownPort {
		f.extraGrace = graceBrief
		f.Remedy = fmt.Sprintf("Point the probe at port %d.", other)
	}
}

func (d *diagnosis) targetedPorts(pod *corev1.Pod) (ports []int32) {
	services, _ := list[*corev1.Service](d, serviceKind, pod.Namespace)
	for _, svc := range services {
		if len(svc.Spec.Selector) > 0 && selects(svc.Spec.Selector, pod.Labels) {
			for _, port := range svc.Spec.Ports {
				ports = append(ports, target(port).IntVal)
			}
		}
	}
	return ports
}

func (d *diagnosis) explainProbeKill(pod *corev1.Pod, c container, startup bool, f *Finding) {
	name, probe := "liveness", c.LivenessProbe
	f.Remedy = "Correct the probe or, if the program is slow to start, add a startupProbe."
	if startup {
		name = "startup"
		probe = c.StartupProbe
		f.Remedy = "Correct the probe or, if the program needs longer, raise its failureThreshold."
	}
	f.Code = ProbeKillsContainer
	f.Message = fmt.Sprintf("%s is restarted because its %s probe (%s) fails", c, name, d.redact(pod, describeProbe(probe)))
	if e := d.probeFailureEvent(pod, c, name); e != nil {
		f.Evidence = append([]string{d.redact(pod, e.Message)}, f.Evidence...)
	}
}

// checkReadinessGates checks a pod whose containers are all ready.
func (d *diagnosis) checkReadinessGates(s *Status, pod *corev1.Pod) {
	for _, gate := range pod.Spec.ReadinessGates {
		c, name := podCondition(pod, gate.ConditionType), string(gate.ConditionType)
		if c.Status == corev1.ConditionTrue {
			continue
		}
		s.wait("waiting for the readiness gate %s", name)
		f := Finding{
			Code: ReadinessGateUnmet, since: podCondition(pod, corev1.ContainersReady).LastTransitionTime.Time,
			extraGrace: d.graceOrCloud(graceRetries),
			Message:    fmt.Sprintf("the containers are ready, but no controller has set the readiness gate %s", name),
			Remedy:     "Install or repair the controller that sets it, or remove the gate from the pod template.",
		}
		if c.Status != "" {
			f.Message = sentence(fmt.Sprintf("the readiness gate %s is %s", name, c.Status), c.Reason, c.Message)
			f.extraGrace = d.graceOrCloud(graceSlowStart)
		}
		if isCloudOwned(name) && d.platform() != onWetdock {
			f.extraGrace = graceForever
		}
		d.addPodFinding(s, pod, "gate "+name, f)
	}
}
