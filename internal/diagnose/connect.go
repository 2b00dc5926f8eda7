package diagnose

import (
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// outcome is what became of a connection.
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

// connect tells whether a pod accepts TCP connections on a port.
func (p *pass) connect(pod *corev1.Pod, port int32) outcome {
	if provenByKubelet(pod, port) {
		return accepted
	}
	result := p.dial(Connect, pod, port)
	if result == refused && len(p.isolating(pod)) > 0 {
		// Only a refusal from inside the pod is beyond the policy's reach.
		if p.dial(ConnectLoopback, pod, port) != refused {
			p.known(p.portOf(pod, port), errPolicy)
			return untried
		}
	}
	return result
}

func (p *pass) dial(topic Topic, pod *corev1.Pod, port int32) outcome {
	answer, err := Answer{}, errProbesOff
	if p.Probing != ProbeNone {
		answer, err = p.view.Ask(Question{Topic: topic, Object: refOf(podKind, pod), Port: port, Version: fmt.Sprint(pod.UID, lastStart(pod).Unix())})
	}
	what := p.portOf(pod, port)
	if topic == ConnectLoopback {
		what += " on loopback"
	}
	switch {
	case !p.known(what, err):
		return untried
	case answer.Refused != "":
		return refused
	}
	return accepted
}

func (p *pass) portOf(pod *corev1.Pod, port int32) string {
	return fmt.Sprintf("port %d of %s", port, p.workloadOf(pod))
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

// provenByKubelet spares a connection that the kubelet makes anyway.
func provenByKubelet(pod *corev1.Pod, port int32) bool {
	return podReady(pod) && slices.ContainsFunc(lasting(&pod.Spec), func(c corev1.Container) bool {
		return probePort(c.ReadinessProbe, &pod.Spec) == port
	})
}

// otherListener returns a port besides the given one that the pod names and does listen on, or 0.
func (p *pass) otherListener(pod *corev1.Pod, besides int32, more ...int32) int32 {
	var candidates []int32
	for _, c := range lasting(&pod.Spec) {
		candidates = append(candidates, probePort(c.ReadinessProbe, &pod.Spec))
		for _, port := range c.Ports {
			if protocol(port.Protocol) == corev1.ProtocolTCP {
				candidates = append(candidates, port.ContainerPort)
			}
		}
	}
	candidates = filter(append(candidates, more...), func(port int32) bool { return port != 0 && port != besides })
	port, _ := find(candidates[:min(len(candidates), 4)], func(port int32) bool { return p.connect(pod, port) == accepted })
	return port
}

// loopbackOnly explains a port that is refused at the pod's address, if it is open inside the pod.
func (p *pass) loopbackOnly(pod *corev1.Pod, port int32) (Finding, bool) {
	if p.dial(ConnectLoopback, pod, port) != accepted {
		return Finding{}, false
	}
	w := p.workloadOf(pod)
	f := Finding{
		Code: ListensOnLoopback, Object: w.Ref, Key: fmt.Sprint("loopback ", w.id(), port), since: lastStart(pod),
		Message:  fmt.Sprintf("the program listens on port %d of 127.0.0.1 (localhost) only, which nothing outside its pod can reach", port),
		Evidence: []string{fmt.Sprintf("pod %s refuses connections to %s:%d, and accepts them on loopback", pod.Name, pod.Status.PodIP, port)},
		Remedy:   "Make the program listen on 0.0.0.0, or on :: for IPv6.",
	}
	if p.age(f.since) < 2*time.Second {
		f.patience = time.Second // The program may have begun to listen between the two connections.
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
