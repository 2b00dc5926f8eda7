package loadbalancer

import (
	"net/netip"
	"slices"

	"go4.org/netipx"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/edge"
)

// rule is a parsed FirewallRule.
type rule struct {
	*v1.FirewallRule
	sources *netipx.IPSet
}

type firewall []rule

func newFirewall(all []v1.FirewallRule) firewall {
	f := make(firewall, len(all))
	for i := range all {
		f[i] = rule{&all[i], setOf(all[i].Spec.Sources)}
	}
	return f
}

var everyone = func() *netipx.IPSet {
	var b netipx.IPSetBuilder
	b.AddRange(edge.Everyone)
	return mustBuild(&b)
}()

// setOf parses networks; an empty list means all addresses. IPv6 networks are ignored.
func setOf(networks []string) *netipx.IPSet {
	if len(networks) == 0 {
		return everyone
	}
	var b netipx.IPSetBuilder
	for _, text := range networks {
		if p, err := netip.ParsePrefix(text); err == nil && p.Addr().Is4() {
			b.AddPrefix(p.Masked())
		}
	}
	return mustBuild(&b)
}

func mustBuild(b *netipx.IPSetBuilder) *netipx.IPSet {
	set, _ := b.IPSet() // Only an invalid range is an error, and none is added.
	return set
}

func (r rule) appliesTo(lb *v1.LoadBalancer) bool {
	matches := func(want, have string) bool { return want == "" || want == have }
	return (r.Namespace == lb.Namespace || r.Namespace == v1.SystemNamespace) &&
		matches(r.Spec.Pool, lb.Spec.Pool) && matches(r.Spec.Cluster, lb.Spec.Cluster) && matches(r.Spec.Service, lb.Spec.Service)
}

func (r rule) covers(port v1.Port) bool {
	return len(r.Spec.Ports) == 0 || slices.ContainsFunc(r.Spec.Ports, func(p v1.PortRange) bool {
		return (p.Protocol == "" || p.Protocol == string(port.Protocol)) && p.Port <= port.Port && port.Port <= max(p.Port, p.EndPort)
	})
}

// allowedSources returns what remains of a Service's source ranges on one port, and the names of the rules that applied.
func (f firewall) allowedSources(lb *v1.LoadBalancer, port v1.Port) (sources []netipx.IPRange, rules []string) {
	asked := setOf(lb.Spec.SourceRanges)
	if len(f) == 0 {
		return asked.Ranges(), nil
	}
	var remaining netipx.IPSetBuilder
	remaining.AddSet(asked)
	allowed := map[string]*netipx.IPSetBuilder{} // by namespace: the project's and the operator's
	for _, r := range f {
		switch {
		case !r.appliesTo(lb):
			continue
		case r.Spec.Action == v1.Allow:
			if allowed[r.Namespace] == nil {
				allowed[r.Namespace] = new(netipx.IPSetBuilder)
			}
			if r.covers(port) {
				allowed[r.Namespace].AddSet(r.sources)
			}
		case r.covers(port):
			remaining.RemoveSet(r.sources)
		default:
			continue
		}
		rules = append(rules, r.Name)
	}
	for _, b := range allowed {
		remaining.Intersect(mustBuild(b))
	}
	slices.Sort(rules)
	return mustBuild(&remaining).Ranges(), rules
}
