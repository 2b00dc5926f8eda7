package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// longRunningContainers returns a pod's containers, including sidecars.
func longRunningContainers(spec *corev1.PodSpec) []corev1.Container {
	if len(spec.InitContainers) == 0 {
		return spec.Containers
	}
	return slices.Concat(spec.Containers, filter(spec.InitContainers, isSidecar))
}

func isSidecar(c corev1.Container) bool {
	return c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func portsOf(spec *corev1.PodSpec) (ports []corev1.ContainerPort) {
	for _, c := range longRunningContainers(spec) {
		ports = append(ports, c.Ports...)
	}
	return ports
}

func protocol(p corev1.Protocol) corev1.Protocol { return cmp.Or(p, corev1.ProtocolTCP) }

func describePort(port corev1.ContainerPort) string {
	text := fmt.Sprintf("%d/%s", port.ContainerPort, protocol(port.Protocol))
	if port.Name != "" {
		text = port.Name + " (" + text + ")"
	}
	return text
}

func target(port corev1.ServicePort) intstr.IntOrString {
	if port.TargetPort == (intstr.IntOrString{}) {
		return intstr.FromInt32(port.Port)
	}
	return port.TargetPort
}

func refersTo(target intstr.IntOrString, port corev1.ContainerPort) bool {
	if target.Type == intstr.String {
		return port.Name == target.StrVal
	}
	return port.ContainerPort == target.IntVal
}

// resolve returns the number of a port in a pod, or 0 for a name that the pod lacks.
func resolve(target intstr.IntOrString, proto corev1.Protocol, spec *corev1.PodSpec) (number int32, declared bool) {
	port, declared := find(portsOf(spec), func(port corev1.ContainerPort) bool {
		return refersTo(target, port) && protocol(port.Protocol) == protocol(proto)
	})
	return cmp.Or(port.ContainerPort, target.IntVal), declared
}

// checkDeclaredPorts compares a Service's ports with those that its pods declare, or will declare. It reports whether they match.
func (d *diagnosis) checkDeclaredPorts(s *Status, svc *corev1.Service, pods []*corev1.Pod, workloads []workload) bool {
	var declared []corev1.ContainerPort
	since := lastChanged(svc)
	for _, pod := range pods {
		declared = append(declared, portsOf(&pod.Spec)...)
	}
	for _, w := range workloads {
		declared = append(declared, portsOf(w.spec)...)
		since = latest(since, lastChanged(w.object))
	}
	if len(pods) == 0 {
		return true // A webhook may yet add the container that has the port.
	}
	evidence := []string{"the containers declare: " + joinFirstFew(distinct(each(declared, describePort)))}
	fit := true
	for i, port := range svc.Spec.Ports {
		to := target(port)
		same := filter(declared, func(cp corev1.ContainerPort) bool { return refersTo(to, cp) })
		f := Finding{Key: fmt.Sprint("port ", s.Object.id(), port.Port), since: since, Evidence: evidence}
		switch {
		case slices.ContainsFunc(same, func(cp corev1.ContainerPort) bool { return protocol(cp.Protocol) == protocol(port.Protocol) }):
			continue
		case len(same) > 0:
			if to.Type == intstr.Int && !d.protocolLooksWrong(svc, port, pods) {
				continue
			}
			f.Code = ProtocolMismatch
			f.Message = fmt.Sprintf("port %d sends %s to %s, which the container declares as %s",
				port.Port, protocol(port.Protocol), &to, protocol(same[0].Protocol))
			f.Remedy = "If the container is right: " + d.patchPort(svc, i, "protocol", fmt.Sprintf("%q", protocol(same[0].Protocol)))
		case to.Type == intstr.String:
			names := each(declared, func(cp corev1.ContainerPort) string { return cp.Name })
			names = distinct(filter(names, func(n string) bool { return n != "" }))
			f.Code = TargetPortUndeclared
			f.Message = fmt.Sprintf("port %d targets the name %q, which no container declares%s",
				port.Port, to.StrVal, suggestion(to.StrVal, names))
			f.Evidence = append(f.Evidence, "so the EndpointSlice gets the pods' addresses, but not this port")
			f.Remedy = fmt.Sprintf("Name a container port %q, or set targetPort to a number.", to.StrVal)
			if len(distinct(each(declared, describePort))) == 1 && len(svc.Spec.Ports) == 1 {
				f.Remedy = d.patchPort(svc, i, "targetPort", fmt.Sprint(declared[0].ContainerPort))
			}
		default:
			continue // A port number needs no declaration. Only a connection can check it.
		}
		fit = false
		d.addFinding(s, f)
	}
	return fit
}

// protocolLooksWrong checks a port number that is declared only with another protocol. Declarations are not binding, so a
// Service that offers both protocols is trusted, and a TCP port is checked by connecting to it where that is possible.
func (d *diagnosis) protocolLooksWrong(svc *corev1.Service, port corev1.ServicePort, pods []*corev1.Pod) bool {
	if slices.ContainsFunc(svc.Spec.Ports, func(other corev1.ServicePort) bool {
		return target(other) == target(port) && protocol(other.Protocol) != protocol(port.Protocol)
	}) {
		return false
	}
	pod, ok := find(pods, podReady)
	if !ok {
		return false
	}
	overTCP := d.connect(pod, target(port).IntVal)
	if protocol(port.Protocol) == corev1.ProtocolTCP {
		return overTCP == refused
	}
	// TCP is the default, so users who mean UDP often leave it in the declaration.
	return overTCP == accepted
}

func (d *diagnosis) patchPort(svc *corev1.Service, i int, field, value string) string {
	return d.command(svc.Namespace, `patch service/%s --type=json -p '[{"op":"replace","path":"/spec/ports/%d/%s","value":%s}]'`,
		svc.Name, i, field, value)
}
