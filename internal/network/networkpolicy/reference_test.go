package networkpolicy

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// testCluster is a cluster in the API's own types. Its methods follow the API's documentation literally, one connection
// at a time, and share no code with Compile.
type testCluster struct {
	Namespaces []corev1.Namespace
	Pods       []corev1.Pod
	Policies   []networkingv1.NetworkPolicy
}

type connection struct {
	from, to netip.Addr
	protocol corev1.Protocol // or "GRE", for one that policies cannot name
	port     uint16
}

func (c connection) String() string {
	return fmt.Sprintf("%s from %v to %v:%d", c.protocol, c.from, c.to, c.port)
}

func (w testCluster) podAt(addr netip.Addr) *corev1.Pod {
	for i, pod := range w.Pods {
		if pod.Status.PodIP == addr.String() && !pod.Spec.HostNetwork && pod.Status.Phase == corev1.PodRunning {
			return &w.Pods[i]
		}
	}
	return nil
}

// passes reports whether the machine with these pod addresses lets a connection through.
func (w testCluster) passes(podRange netip.Prefix, c connection) bool {
	return (!podRange.Contains(c.from) || w.allows(networkingv1.PolicyTypeEgress, c.from, c.to, c)) &&
		(!podRange.Contains(c.to) || w.allows(networkingv1.PolicyTypeIngress, c.to, c.from, c))
}

func (w testCluster) allows(direction networkingv1.PolicyType, own, other netip.Addr, c connection) bool {
	pod, isolated := w.podAt(own), false
	if pod == nil {
		return false
	}
	for _, policy := range w.Policies {
		if policy.Namespace != pod.Namespace || !matches(&policy.Spec.PodSelector, pod.Labels) ||
			!slices.Contains(policy.Spec.PolicyTypes, direction) {
			continue
		}
		isolated = true
		for _, rule := range policy.Spec.Ingress {
			if direction == networkingv1.PolicyTypeIngress && w.isAmong(rule.From, policy.Namespace, other) && w.hasPort(rule.Ports, c) {
				return true
			}
		}
		for _, rule := range policy.Spec.Egress {
			if direction == networkingv1.PolicyTypeEgress && w.isAmong(rule.To, policy.Namespace, other) && w.hasPort(rule.Ports, c) {
				return true
			}
		}
	}
	return !isolated
}

func (w testCluster) isAmong(peers []networkingv1.NetworkPolicyPeer, namespace string, addr netip.Addr) bool {
	pod, holds := w.podAt(addr), func(cidr string) bool { return netip.MustParsePrefix(cidr).Contains(addr) }
	return len(peers) == 0 || slices.ContainsFunc(peers, func(peer networkingv1.NetworkPolicyPeer) bool {
		switch {
		case peer.IPBlock != nil:
			return holds(peer.IPBlock.CIDR) && !slices.ContainsFunc(peer.IPBlock.Except, holds)
		case pod == nil || peer.PodSelector != nil && !matches(peer.PodSelector, pod.Labels):
			return false
		case peer.NamespaceSelector == nil:
			return pod.Namespace == namespace
		}
		return slices.ContainsFunc(w.Namespaces, func(n corev1.Namespace) bool {
			return n.Name == pod.Namespace && matches(peer.NamespaceSelector, n.Labels)
		})
	})
}

func (w testCluster) hasPort(ports []networkingv1.NetworkPolicyPort, c connection) bool {
	return len(ports) == 0 || slices.ContainsFunc(ports, func(p networkingv1.NetworkPolicyPort) bool {
		switch port, pod := int32(c.port), w.podAt(c.to); {
		case *p.Protocol != c.protocol:
			return false
		case p.Port == nil:
			return true
		case p.EndPort != nil:
			return p.Port.IntVal <= port && port <= *p.EndPort
		case p.Port.Type == intstr.Int:
			return p.Port.IntVal == port
		default:
			return pod != nil && slices.ContainsFunc(pod.Spec.Containers, func(container corev1.Container) bool {
				return slices.Contains(container.Ports, corev1.ContainerPort{Name: p.Port.StrVal, Protocol: c.protocol, ContainerPort: port})
			})
		}
	})
}

func matches(s *metav1.LabelSelector, set labels.Set) bool {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		panic(err)
	}
	return selector.Matches(set)
}
