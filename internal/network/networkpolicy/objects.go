package networkpolicy

import (
	"cmp"
	"encoding/json"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/kube/mirror"
)

func labelsOf(o *mirror.Object) Labels { return Labels(o.Metadata.Labels.String()) }

func readNamespace(o *mirror.Object) (string, Labels, error) {
	return o.Metadata.Name, labelsOf(o), nil
}

func readPolicy(o *mirror.Object) (string, Policy, error) {
	p := Policy{Namespace: o.Metadata.Namespace}
	err := json.Unmarshal(o.Spec, &p.Spec)
	return o.Metadata.UID, p, err
}

func readPod(o *mirror.Object) (string, Pod, error) {
	type container struct {
		RestartPolicy corev1.ContainerRestartPolicy
		Ports         []corev1.ContainerPort
	}
	var spec struct {
		HostNetwork                bool
		Containers, InitContainers []container
	}
	err := json.Unmarshal(o.Spec, &spec)
	pod := Pod{Namespace: o.Metadata.Namespace, Labels: labelsOf(o)}
	sidecars := slices.DeleteFunc(spec.InitContainers, func(c container) bool {
		return c.RestartPolicy != corev1.ContainerRestartPolicyAlways
	})
	for _, c := range append(spec.Containers, sidecars...) {
		for _, p := range c.Ports {
			if p.Name != "" {
				pod.Ports = append(pod.Ports, NamedPort{p.Name, cmp.Or(p.Protocol, corev1.ProtocolTCP), uint16(p.ContainerPort)})
			}
		}
	}
	// A terminated pod still shows its address, which another pod may have by now.
	if s := o.Status; len(s.PodIPs) > 0 && !spec.HostNetwork && s.Phase != corev1.PodSucceeded && s.Phase != corev1.PodFailed {
		pod.Address, _ = netip.ParseAddr(s.PodIPs[0].IP)
	}
	return o.Metadata.UID, pod, err
}
