package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// outcome is the result of a connection attempt.
type outcome int

const (
	untried outcome = iota
	refused
	accepted
)

var (
	errProbesOff = errors.New("connections to pods are turned off")
	errPolicy    = errors.New("a NetworkPolicy may be what refuses the API server")
)

// connect checks whether a pod accepts TCP connections on a port.
func (d *diagnosis) connect(pod *corev1.Pod, port int32) outcome {
	if verifiedByKubelet(pod, port) {
		return accepted
	}
	result := d.dial(Connect, pod, port)
	if result == refused && len(d.isolating(pod)) > 0 {
		// Only a refusal from inside the pod cannot be caused by the policy.
		if d.dial(ConnectLoopback, pod, port) != refused {
			d.known(d.portOf(pod, port), errPolicy)
			return untried
		}
	}
	return result
}

func (d *diagnosis) dial(topic Topic, pod *corev1.Pod, port int32) outcome {
	answer, err := Answer{}, errProbesOff
	if d.Probing != ProbeNone {
		answer, err = d.view.Ask(Question{
			Topic: topic, Object: refOf(podKind, pod), Port: port, Version: fmt.Sprint(pod.UID, lastStart(pod).Unix()),
		})
	}
	what := d.portOf(pod, port)
	if topic == ConnectLoopback {
		what += " on loopback"
	}
	switch {
	case !d.known(what, err):
		return untried
	case answer.Refused != "":
		return refused
	}
	return accepted
}

func (d *diagnosis) portOf(pod *corev1.Pod, port int32) string {
	return fmt.Sprintf("port %d of %s", port, d.workloadOf(pod))
}

// probePort returns the port that a probe connects to at the pod's address, or 0.
func probePort(probe *corev1.Probe, spec *corev1.PodSpec) int32 {
	var port intstr.IntOrString
	switch {
	case probe == nil:
		return 0
	case probe.HTTPGet != nil && probe.HTTPGet.Host == "":
		port = probe.HTTPGet.Port
	case probe.TCPSocket != nil && probe.TCPSocket.Host == "":
		port = probe.TCPSocket.Port
	case probe.GRPC != nil:
		return probe.GRPC.Port
	}
	number, _ := resolve(port, corev1.ProtocolTCP, spec)
	return number
}

// verifiedByKubelet reports whether a readiness probe already connects to the port, which makes another connection unnecessary.
func verifiedByKubelet(pod *corev1.Pod, port int32) bool {
	return podReady(pod) && slices.ContainsFunc(longRunningContainers(&pod.Spec), func(c corev1.Container) bool {
		return probePort(c.ReadinessProbe, &pod.Spec) == port
	})
}

// otherListener returns another port that the pod names and listens on, or 0.
func (d *diagnosis) otherListener(pod *corev1.Pod, besides int32, more ...int32) int32 {
	var candidates []int32
	for _, c := range longRunningContainers(&pod.Spec) {
		candidates = append(candidates, probePort(c.ReadinessProbe, &pod.Spec))
		for _, port := range c.Ports {
			if protocol(port.Protocol) == corev1.ProtocolTCP {
				candidates = append(candidates, port.ContainerPort)
			}
		}
	}
	candidates = filter(append(candidates, more...), func(port int32) bool { return port != 0 && port != besides })
	port, _ := find(candidates[:min(len(candidates), 4)], func(port int32) bool { return d.connect(pod, port) == accepted })
	return port
}

// loopbackOnly explains a port that is refused at the pod's address, if it is open inside the pod.
func (d *diagnosis) loopbackOnly(pod *corev1.Pod, port int32) (Finding, bool) {
	if d.dial(ConnectLoopback, pod, port) != accepted {
		return Finding{}, false
	}
	w := d.workloadOf(pod)
	f := Finding{
		Code: ListensOnLoopback, Object: w.Ref, Key: fmt.Sprint("loopback ", w.id(), port), since: lastStart(pod),
		Message:  fmt.Sprintf("the program listens on port %d of 127.0.0.1 (localhost) only, which nothing outside its pod can reach", port),
		Evidence: []string{fmt.Sprintf("pod %s refuses connections to %s:%d, and accepts them on loopback", pod.Name, pod.Status.PodIP, port)},
		Remedy:   "Make the program listen on 0.0.0.0, or on :: for IPv6.",
	}
	if d.age(f.since) < 2*time.Second {
		f.extraGrace = time.Second // The program may have begun to listen between the two connections.
	}
	return f, true
}

func lastStart(pod *corev1.Pod) time.Time {
	last := pod.CreationTimestamp.Time
	for _, c := range pod.Status.ContainerStatuses {
		if c.State.Running != nil {
			last = latest(last, c.State.Running.StartedAt.Time)
		}
	}
	return last
}
