package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// isolating lists the policies that limit who may connect to a pod.
func (d *diagnosis) isolating(pod *corev1.Pod) []*networkingv1.NetworkPolicy {
	policies, _ := list[*networkingv1.NetworkPolicy](d, networkPolicyKind, pod.Namespace)
	return filter(policies, func(policy *networkingv1.NetworkPolicy) bool {
		selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
		return err == nil && selector.Matches(labels.Set(pod.Labels)) && slices.Contains(policy.Spec.PolicyTypes, networkingv1.PolicyTypeIngress)
	})
}

// checkNetworkPolicies warns if the policies allow no client to reach any port of a
// Service. It does not check which clients they allow.
func (d *diagnosis) checkNetworkPolicies(s *Status, svc *corev1.Service, serving []*corev1.Pod) {
	var names, ports []string
	for _, pod := range serving {
		policies := d.isolating(pod)
		if len(policies) == 0 || pod.Spec.HostNetwork {
			return
		}
		for _, port := range svc.Spec.Ports {
			number, _ := resolve(target(port), protocol(port.Protocol), &pod.Spec)
			if slices.ContainsFunc(policies, func(policy *networkingv1.NetworkPolicy) bool {
				return allowsPort(policy, pod, protocol(port.Protocol), number)
			}) {
				return
			}
			ports = append(ports, fmt.Sprintf("%d/%s", number, protocol(port.Protocol)))
		}
		names = append(names, each(policies, (*networkingv1.NetworkPolicy).GetName)...)
	}
	if len(ports) == 0 || svc.Spec.ClusterIP == corev1.ClusterIPNone {
		return
	}
	slices.Sort(names)
	slices.Sort(ports)
	d.addFinding(s, Finding{
		Code: PolicyShutsOff, effect: advises,
		Message: fmt.Sprintf("NetworkPolicy %s selects its pods, and no rule lets anyone reach their port %s",
			joinFirstFew(slices.Compact(names)), joinFirstFew(slices.Compact(ports))),
		Remedy: "Add an ingress rule for the Service's clients. A rule names the pod's port, not the Service's.",
	})
}

// allowsPort reports whether a policy allows any client at all to reach a port of the pod.
func allowsPort(policy *networkingv1.NetworkPolicy, pod *corev1.Pod, over corev1.Protocol, number int32) bool {
	covers := func(port networkingv1.NetworkPolicyPort) bool {
		if protocol(ptr.Deref(port.Protocol, "")) != over || port.Port == nil {
			return protocol(ptr.Deref(port.Protocol, "")) == over
		}
		first, _ := resolve(*port.Port, over, &pod.Spec)
		return first <= number && number <= ptr.Deref(port.EndPort, first)
	}
	return slices.ContainsFunc(policy.Spec.Ingress, func(rule networkingv1.NetworkPolicyIngressRule) bool {
		return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, covers)
	})
}
