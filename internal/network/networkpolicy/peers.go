package networkpolicy

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	netutils "k8s.io/utils/net"
)

// How the names of the two kinds of set begin.
const (
	podSets      = "pods"
	endpointSets = "endpoints"
)

// peers are the other ends that one rule of a policy names. An empty list names everything.
type peers struct {
	namespace string // the policy's
	list      []networkingv1.NetworkPolicyPeer
}

// compiler builds each set once, however many rules and pods need it.
type compiler struct {
	namespaces map[string]Labels
	pods       map[string][]Pod // those that have an address, by namespace
	sets       map[string][]netip.AddrPort
}

func newCompiler(v View) *compiler {
	c := &compiler{namespaces: v.Namespaces, pods: map[string][]Pod{}, sets: map[string][]netip.AddrPort{}}
	for _, pod := range v.Pods {
		// For this machine's addresses, use the sandboxes: a pod's status is late, and after a reboot it is wrong.
		if pod.Address.Is4() && !v.PodRange.Contains(pod.Address) {
			c.pods[pod.Namespace] = append(c.pods[pod.Namespace], pod)
		}
	}
	for _, sandbox := range v.Sandboxes {
		if pod, known := v.Pods[sandbox.UID]; known {
			pod.Address = sandbox.Address
			c.pods[pod.Namespace] = append(c.pods[pod.Namespace], pod)
		}
	}
	return c
}

// podSet names the set of the selected pods' addresses, or none if the peers have no selector.
func (c *compiler) podSet(p peers) string {
	if !slices.ContainsFunc(p.list, func(peer networkingv1.NetworkPolicyPeer) bool { return peer.IPBlock == nil }) {
		return ""
	}
	return c.set(podSets, p.String(), func() (members []netip.AddrPort) {
		for _, pod := range c.selected(p) {
			members = append(members, netip.AddrPortFrom(pod.Address, 0))
		}
		return members
	})
}

// endpointSet names the set of the addresses and numbers at which pods among the peers have the port.
func (c *compiler) endpointSet(p peers, port NamedPort) string {
	return c.set(endpointSets, fmt.Sprint(p, port), func() (members []netip.AddrPort) {
		pods, ranges := c.selected(p), p.ranges()
		for _, group := range c.pods {
			for _, pod := range group {
				if len(p.list) == 0 || ranges.Contains(pod.Address) {
					pods = append(pods, pod)
				}
			}
		}
		for _, pod := range pods {
			for _, number := range pod.numbers(port) {
				members = append(members, netip.AddrPortFrom(pod.Address, number))
			}
		}
		return members
	})
}

// set names a set after its key and not its members, so that adding or removing a pod changes only one element.
func (c *compiler) set(kind, key string, compute func() []netip.AddrPort) string {
	name := fmt.Sprintf("%s_%.12x", kind, sha256.Sum256([]byte(key)))
	if _, exists := c.sets[name]; !exists {
		members := compute()
		slices.SortFunc(members, netip.AddrPort.Compare)
		c.sets[name] = slices.Compact(members)
	}
	return name
}

// selected lists the pods that the peers' selectors match, some perhaps twice.
func (c *compiler) selected(p peers) (pods []Pod) {
	for _, peer := range p.list {
		if peer.IPBlock != nil {
			continue
		}
		ofPods, ofNamespaces := selector(peer.PodSelector), selector(peer.NamespaceSelector)
		for namespace, group := range c.pods {
			set, known := c.namespaces[namespace]
			if peer.NamespaceSelector == nil && namespace != p.namespace ||
				peer.NamespaceSelector != nil && (!known || !ofNamespaces.Matches(set)) {
				continue
			}
			for _, pod := range group {
				if ofPods.Matches(pod.Labels) {
					pods = append(pods, pod)
				}
			}
		}
	}
	return pods
}

func (p peers) String() string {
	texts := []string{p.namespace}
	for _, peer := range p.list {
		texts = append(texts, peer.String())
	}
	return strings.Join(texts, " ")
}

// ranges are the IPv4 addresses in the peers' blocks. Pods have no others.
func (p peers) ranges() *netipx.IPSet {
	var all netipx.IPSetBuilder
	for _, peer := range p.list {
		if peer.IPBlock == nil {
			continue
		}
		var block netipx.IPSetBuilder
		block.AddPrefix(parseRange(peer.IPBlock.CIDR))
		for _, except := range peer.IPBlock.Except {
			block.RemovePrefix(parseRange(except))
		}
		set, _ := block.IPSet() // The error is about the ranges that are not IPv4, and the set is correct without them.
		all.AddSet(set)
	}
	set, _ := all.IPSet()
	return set
}

// parseRange accepts what the API server does, which includes leading zeros and host bits. It returns zero unless the range is IPv4.
func parseRange(text string) netip.Prefix {
	_, network, err := netutils.ParseCIDRSloppy(text)
	if err != nil || !netutils.IsIPv4CIDR(network) {
		return netip.Prefix{}
	}
	ones, size := network.Mask.Size()
	return netip.PrefixFrom(netip.AddrFrom4([4]byte(network.IP.To4())), 32-(size-ones))
}

// selector matches everything if s is nil.
func selector(s *metav1.LabelSelector) labels.Selector {
	if s == nil {
		return labels.Everything()
	}
	parsed, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return labels.Nothing() // The API server stores no such selector.
	}
	return parsed
}
