package networkpolicy

import (
	"maps"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rules define which connections a machine's pods may accept and open.
type Rules struct {
	// An address in PodRange that has no Filter is closed.
	PodRange        netip.Prefix
	Ingress, Egress map[netip.Addr]Filter
	// Sets are what Allowances name. Members have a port only in a set that is named as an Allowance's Endpoints.
	Sets map[string][]netip.AddrPort
}

// Filter is one direction of one pod.
type Filter struct {
	// Isolated is false if no policy selects the pod, so that everything passes.
	Isolated bool
	Allowed  []Allowance
}

// Allowance matches the connections that fit all of its fields that are set.
type Allowance struct {
	// Pods names the set that holds the other end's address.
	Pods string
	// Ranges hold the other end's address.
	Ranges []netipx.IPRange
	// Endpoints names the set that holds the destination's address and port.
	Endpoints string

	Protocol corev1.Protocol
	// First and Last bound the destination port.
	First, Last uint16
}

// Compile returns equal Rules for equal Views, and does not change v.
func Compile(v View) Rules {
	c := newCompiler(v)
	r := Rules{PodRange: v.PodRange, Ingress: map[netip.Addr]Filter{}, Egress: map[netip.Addr]Filter{}, Sets: c.sets}
	policies := map[string][]Policy{}
	for _, uid := range slices.Sorted(maps.Keys(v.Policies)) {
		p := v.Policies[uid]
		policies[p.Namespace] = append(policies[p.Namespace], p)
	}
	for _, sandbox := range v.Sandboxes {
		pod, known := v.Pods[sandbox.UID]
		var in, out Filter
		for _, p := range policies[sandbox.Namespace] {
			// Until the pod's labels are known, any policy of its namespace may select it, and none is sure to.
			if known && !selector(&p.Spec.PodSelector).Matches(pod.Labels) {
				continue
			}
			ingress, egress := slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress),
				slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeEgress)
			in.Isolated, out.Isolated = in.Isolated || ingress, out.Isolated || egress
			if known && ingress {
				in.Allowed = append(in.Allowed, c.ingress(p, pod)...)
			}
			if known && egress {
				out.Allowed = append(out.Allowed, c.egress(p)...)
			}
		}
		r.Ingress[sandbox.Address], r.Egress[sandbox.Address] = in, out
	}
	return r
}

func (c *compiler) ingress(p Policy, pod Pod) (all []Allowance) {
	for _, rule := range p.Spec.Ingress {
		ports, named := splitPorts(rule.Ports)
		for _, name := range named {
			for _, number := range pod.numbers(name) {
				ports = append(ports, Allowance{Protocol: name.Protocol, First: number, Last: number})
			}
		}
		all = append(all, c.combine(peers{p.Namespace, rule.From}, ports)...)
	}
	return all
}

func (c *compiler) egress(p Policy) (all []Allowance) {
	for _, rule := range p.Spec.Egress {
		to := peers{p.Namespace, rule.To}
		ports, named := splitPorts(rule.Ports)
		all = append(all, c.combine(to, ports)...)
		// A name may stand for another number in each destination.
		for _, name := range named {
			all = append(all, Allowance{Endpoints: c.endpointSet(to, name), Protocol: name.Protocol})
		}
	}
	return all
}

// combine allows each of the ports with each of the peers.
func (c *compiler) combine(with peers, ports []Allowance) (all []Allowance) {
	if len(with.list) == 0 || len(ports) == 0 {
		return ports
	}
	ranges, set := with.ranges().Ranges(), c.podSet(with)
	for _, a := range ports {
		if set != "" {
			all = append(all, Allowance{Pods: set, Protocol: a.Protocol, First: a.First, Last: a.Last})
		}
		a.Ranges = ranges
		if len(ranges) > 0 {
			all = append(all, a)
		}
	}
	return all
}

// splitPorts returns an Allowance for each port that does not depend on a pod, and the named ports without their numbers.
func splitPorts(ports []networkingv1.NetworkPolicyPort) (plain []Allowance, named []NamedPort) {
	if len(ports) == 0 {
		return []Allowance{{}}, nil
	}
	for _, p := range ports {
		a := Allowance{Protocol: corev1.ProtocolTCP}
		if p.Protocol != nil {
			a.Protocol = *p.Protocol
		}
		if p.Port != nil && p.Port.Type == intstr.String {
			named = append(named, NamedPort{Name: p.Port.StrVal, Protocol: a.Protocol})
			continue
		}
		if p.Port != nil {
			a.First, a.Last = uint16(p.Port.IntVal), uint16(p.Port.IntVal)
		}
		if p.EndPort != nil {
			a.Last = uint16(*p.EndPort)
		}
		plain = append(plain, a)
	}
	return plain, named
}

// numbers may return several ports, because a name is unique only within its container.
func (p Pod) numbers(name NamedPort) (numbers []uint16) {
	for _, port := range p.Ports {
		if port.Name == name.Name && port.Protocol == name.Protocol {
			numbers = append(numbers, port.Number)
		}
	}
	return numbers
}
