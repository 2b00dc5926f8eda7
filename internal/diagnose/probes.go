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

// wrongRequest matches what a server that is up says to a probe that it will never like.
var wrongRequest = regexp.MustCompile(`statuscode: 40[0-5]|HTTP response to HTTPS|malformed HTTP|executable file not found|no such file or directory: unknown`)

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
		return clean(strings.Join(probe.Exec.Command, " "), 80)
	}
	return "unknown"
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }

// complaint returns the kubelet's last word on a container's probe, or nil.
func (p *pass) complaint(pod *corev1.Pod, c container, probe string) *corev1.Event {
	e, _ := find(p.events(pod), func(e *corev1.Event) bool {
		return e.Reason == "Unhealthy" && c.isAbout(e) && strings.HasPrefix(strings.ToLower(e.Message), probe)
	})
	return e
}

// unready judges a container that runs, but has not passed its probe.
func (p *pass) unready(s *Status, pod *corev1.Pod, c container) {
	name, probe := "readiness", c.ReadinessProbe
	if c.StartupProbe != nil && (c.status.Started == nil || !*c.status.Started) {
		name, probe = "startup", c.StartupProbe
	}
	if probe == nil {
		return
	}
	s.wait("running, but its %s probe has not passed", name)
	began := c.status.State.Running.StartedAt.Add(seconds(probe.InitialDelaySeconds))
	if p.now.Before(began) {
		s.wait("running; its %s probe begins after %s", name, seconds(probe.InitialDelaySeconds))
		return
	}
	f := Finding{
		Code: ProbeFailing, since: latest(began, podCondition(pod, corev1.ContainersReady).LastTransitionTime.Time),
		Message: fmt.Sprintf("the %s probe of %s (%s) fails", name, c, p.quote(pod, describeProbe(probe))),
		Remedy:  "Check the probe against the program. If it is only slow to start, give it a startupProbe, or wait with a longer --grace.",
	}
	said := ""
	if e := p.complaint(pod, c, name); e != nil {
		said = p.quote(pod, e.Message)
		f.Evidence = []string{said}
	} else if p.age(began) < seconds(probe.PeriodSeconds)+p.Grace {
		return
	}
	port, log := probePort(probe, &pod.Spec), p.log(pod, c.Name, Log, "")
	// It takes another period to see that a probe has begun to pass.
	period := seconds(probe.PeriodSeconds * max(probe.SuccessThreshold, 1))
	f.patience = p.startPatience(log) + max(period-10*time.Second, 0)
	switch {
	case containsAny(said, "strconv.Atoi", "invalid port", "not found in container"):
		f.patience, f.Message = 0, f.Message+": the container declares no port of that name"
	case wrongRequest.MatchString(said):
		// An application server says 404 until it has loaded its application.
		f.patience = max(retries+period, f.patience-slowStart)
		f.Remedy = "The program is up, but not as the probe expects. Correct the probe's path, scheme or command."
	case port != 0 && !containsAny(said, "statuscode", "Timeout", "deadline") && p.connect(pod, port) == refused:
		if loopback, ok := p.loopbackOnly(pod, port); ok {
			// Databases do so while they set themselves up.
			loopback.patience, loopback.Evidence = max(brief, f.patience-slowStart), append(loopback.Evidence, said)
			p.flag(s, loopback)
			return
		}
		p.wrongProbePort(pod, c, port, &f)
	}
	if name == "startup" && f.patience > brief+period {
		f.patience = endless // Its author has said how long it may take, and the kubelet restarts it then.
	}
	f.Evidence = append(f.Evidence, log.evidence()...)
	p.allowForDependency(s, pod, c, log, &f)
	p.flagPod(s, pod, "probe "+c.Name, f)
}

// wrongProbePort tells a probe that knocks on the wrong port from a slow start: the program is up, elsewhere.
func (p *pass) wrongProbePort(pod *corev1.Pod, c container, port int32, f *Finding) {
	other := p.otherListener(pod, port, p.targetedPorts(pod)...)
	if other == 0 {
		f.Message += ": nothing listens there"
		return
	}
	f.Message += fmt.Sprintf(": nothing listens there, but the pod does listen on %d", other)
	_, declared := resolve(intstr.FromInt32(port), corev1.ProtocolTCP, &pod.Spec)
	ownPort := len(pod.Spec.Containers) == 1 || slices.ContainsFunc(c.Ports, func(d corev1.ContainerPort) bool { return d.ContainerPort == other })
	if !declared && ownPort {
		f.patience, f.Remedy = brief, fmt.Sprintf("Point the probe at port %d.", other)
	}
}

func (p *pass) targetedPorts(pod *corev1.Pod) (ports []int32) {
	services, _ := list[*corev1.Service](p, serviceKind, pod.Namespace)
	for _, svc := range services {
		if len(svc.Spec.Selector) > 0 && selects(svc.Spec.Selector, pod.Labels) {
			for _, port := range svc.Spec.Ports {
				ports = append(ports, target(port).IntVal)
			}
		}
	}
	return ports
}

func (p *pass) killedByProbe(pod *corev1.Pod, c container, startup bool, f *Finding) {
	name, probe := "liveness", c.LivenessProbe
	f.Remedy = "Correct the probe or, if the program is slow to start, add a startupProbe."
	if startup {
		name, probe = "startup", c.StartupProbe
		f.Remedy = "Correct the probe or, if the program needs longer, raise its failureThreshold."
	}
	f.Code = ProbeKillsContainer
	f.Message = fmt.Sprintf("%s is restarted because its %s probe (%s) fails", c, name, p.quote(pod, describeProbe(probe)))
	if e := p.complaint(pod, c, name); e != nil {
		f.Evidence = append([]string{p.quote(pod, e.Message)}, f.Evidence...)
	}
}

// gates judges a pod whose containers are all ready.
func (p *pass) gates(s *Status, pod *corev1.Pod) {
	for _, gate := range pod.Spec.ReadinessGates {
		c, name := podCondition(pod, gate.ConditionType), string(gate.ConditionType)
		if c.Status == corev1.ConditionTrue {
			continue
		}
		s.wait("waiting for the readiness gate %s", name)
		f := Finding{
			Code: ReadinessGateUnmet, since: podCondition(pod, corev1.ContainersReady).LastTransitionTime.Time, patience: p.orOnCloud(retries),
			Message: fmt.Sprintf("the containers are ready, but no controller has set the readiness gate %s", name),
			Remedy:  "Install or repair the controller that sets it, or remove the gate from the pod template.",
		}
		if c.Status != "" {
			f.Message = sentence(fmt.Sprintf("the readiness gate %s is %s", name, c.Status), c.Reason, c.Message)
			f.patience = p.orOnCloud(slowStart)
		}
		if ofACloud(name) && p.platform() != onWetdock {
			f.patience = endless
		}
		p.flagPod(s, pod, "gate "+name, f)
	}
}
