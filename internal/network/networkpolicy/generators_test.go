package networkpolicy

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/wetdock/wetdock/internal/kube/mirror"
)

// There are few of everything, so that random objects often concern each other.
var (
	ownPods        = netip.MustParsePrefix("10.0.1.0/24")
	podAddresses   = []string{"10.0.1.2", "10.0.1.3", "10.0.1.4", "10.0.2.2", "10.0.2.3", "10.0.3.2"}
	otherAddresses = []string{"10.0.1.99", "10.9.0.1", "192.0.2.1"}
	cidrs          = []string{"0.0.0.0/0", "10.0.0.0/16", "10.0.1.2/31", "10.0.2.9/24", "10.0.2.3/32", "192.0.2.0/24", "::/0"}
	namespaceNames = []string{"a", "aa"}
	protocols      = []corev1.Protocol{corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP}
	portNumbers    = []int32{1, 80, 81, 65535}
	portNames      = []string{"http", "dns"}
)

func pick[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "") }

func upTo[T any](t *rapid.T, n int, draw func(*rapid.T) T) []T {
	return rapid.SliceOfN(rapid.Custom(draw), 0, n).Draw(t, "")
}

func drawLabels(t *rapid.T) map[string]string {
	return rapid.MapOf(rapid.SampledFrom([]string{"app", "x.io/app"}), rapid.SampledFrom([]string{"", "web"})).Draw(t, "")
}

func drawSelector(t *rapid.T) *metav1.LabelSelector {
	r := metav1.LabelSelectorRequirement{
		Key: "app", Operator: pick(t, metav1.LabelSelectorOpIn, metav1.LabelSelectorOpNotIn), Values: []string{"web"},
	}
	if pick(t, false, true) {
		r.Operator, r.Values = pick(t, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist), nil
	}
	return pick(t, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: drawLabels(t)},
		&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{r}})
}

func drawPeer(t *rapid.T) networkingv1.NetworkPolicyPeer {
	cidr := func(t *rapid.T) string { return pick(t, cidrs...) }
	return pick(t,
		networkingv1.NetworkPolicyPeer{PodSelector: drawSelector(t)},
		networkingv1.NetworkPolicyPeer{IPBlock: &networkingv1.IPBlock{CIDR: cidr(t), Except: upTo(t, 2, cidr)}},
		networkingv1.NetworkPolicyPeer{NamespaceSelector: drawSelector(t)},
		networkingv1.NetworkPolicyPeer{NamespaceSelector: drawSelector(t), PodSelector: drawSelector(t)})
}

func drawPort(t *rapid.T) networkingv1.NetworkPolicyPort {
	protocol, first := new(pick(t, protocols...)), pick(t, portNumbers...)
	return pick(t,
		networkingv1.NetworkPolicyPort{Protocol: protocol, Port: new(intstr.FromString(pick(t, portNames...)))},
		networkingv1.NetworkPolicyPort{Protocol: protocol, Port: new(intstr.FromInt32(first))},
		networkingv1.NetworkPolicyPort{
			Protocol: protocol, Port: new(intstr.FromInt32(first)), EndPort: new(max(first, pick(t, portNumbers...))),
		},
		networkingv1.NetworkPolicyPort{Protocol: protocol})
}

func drawPolicy(t *rapid.T) (p networkingv1.NetworkPolicy) {
	const in, out = networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress
	p.Namespace = pick(t, namespaceNames...)
	p.Spec = networkingv1.NetworkPolicySpec{
		PodSelector: *drawSelector(t),
		PolicyTypes: pick(t, [][]networkingv1.PolicyType{{in, out}, {in}, {out}}...),
		Ingress: upTo(t, 2, func(t *rapid.T) networkingv1.NetworkPolicyIngressRule {
			return networkingv1.NetworkPolicyIngressRule{From: upTo(t, 2, drawPeer), Ports: upTo(t, 2, drawPort)}
		}),
		Egress: upTo(t, 2, func(t *rapid.T) networkingv1.NetworkPolicyEgressRule {
			return networkingv1.NetworkPolicyEgressRule{To: upTo(t, 2, drawPeer), Ports: upTo(t, 2, drawPort)}
		}),
	}
	return p
}

func drawCluster(t *rapid.T) (w testCluster) {
	for _, name := range namespaceNames {
		w.Namespaces = append(w.Namespaces, corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: drawLabels(t)}})
	}
	for i, addr := range podAddresses {
		pod := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint("pod", i)), Namespace: pick(t, namespaceNames...), Labels: drawLabels(t)},
		}
		pod.Spec.HostNetwork = pick(t, false, false, false, false, true)
		pod.Spec.Containers = []corev1.Container{{Ports: upTo(t, 4, func(t *rapid.T) corev1.ContainerPort {
			return corev1.ContainerPort{Name: pick(t, portNames...), Protocol: pick(t, protocols...), ContainerPort: pick(t, portNumbers...)}
		})}}
		phase := pick(t, corev1.PodRunning, corev1.PodRunning, corev1.PodRunning, corev1.PodRunning, corev1.PodSucceeded)
		pod.Status = corev1.PodStatus{Phase: phase, PodIP: addr, PodIPs: []corev1.PodIP{{IP: addr}}}
		w.Pods = append(w.Pods, pod)
	}
	w.Policies = upTo(t, 4, drawPolicy)
	for i := range w.Policies {
		w.Policies[i].UID = types.UID(fmt.Sprint("policy", i))
	}
	return w
}

// view is what the machine of ownPods reads from the cluster's JSON.
func (w testCluster) view() View {
	v := View{
		PodRange: ownPods, Policies: mirrored(w.Policies, readPolicy), Pods: mirrored(w.Pods, readPod),
		Namespaces: mirrored(w.Namespaces, readNamespace),
	}
	for _, text := range podAddresses {
		if addr := netip.MustParseAddr(text); ownPods.Contains(addr) && w.podAt(addr) != nil {
			v.Sandboxes = append(v.Sandboxes, Sandbox{string(w.podAt(addr).UID), w.podAt(addr).Namespace, addr})
		}
	}
	return v
}

func mirrored[T any](list any, read func(*mirror.Object) (string, T, error)) map[string]T {
	var objects []mirror.Object
	if data, _ := json.Marshal(list); json.Unmarshal(data, &objects) != nil {
		panic(string(data))
	}
	extracts := map[string]T{}
	for i := range objects {
		key, extract, err := read(&objects[i])
		if err != nil {
			panic(err)
		}
		extracts[key] = extract
	}
	return extracts
}

// connections lists all that could pass the machine of ownPods.
func connections() (all []connection) {
	addresses := slices.Concat(otherAddresses, podAddresses)
	for _, a := range addresses {
		for _, b := range addresses {
			from, to := netip.MustParseAddr(a), netip.MustParseAddr(b)
			if from == to || !ownPods.Contains(from) && !ownPods.Contains(to) {
				continue
			}
			all = append(all, connection{from, to, "GRE", 80})
			for _, protocol := range protocols {
				for _, port := range append(portNumbers, 82) {
					all = append(all, connection{from, to, protocol, uint16(port)})
				}
			}
		}
	}
	return all
}
