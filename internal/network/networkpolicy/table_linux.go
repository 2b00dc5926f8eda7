package networkpolicy

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire"
)

var protocolNumbers = map[corev1.Protocol]uint8{
	corev1.ProtocolTCP: unix.IPPROTO_TCP, corev1.ProtocolUDP: unix.IPPROTO_UDP, corev1.ProtocolSCTP: unix.IPPROTO_SCTP,
}

// table returns the rules that filter forwarded packets, after kube-proxy has chosen their pod and before it masquerades
// them. What the machine itself sends or receives is not forwarded, and so is always allowed, as Kubernetes requires.
//
// The rules drop rather than reject, so a new client whose address this machine does not know yet gets in when it retries.
func (r Rules) table(name string) nft.Table {
	t := nft.Table{Name: name}
	for _, set := range slices.Sorted(maps.Keys(r.Sets)) {
		t.Sets = append(t.Sets, renderSet(set, r.Sets[set]))
	}
	itself := nft.Set{Name: "itself", Declaration: "type ipv4_addr . ipv4_addr", Elements: map[string]string{}}
	for addr := range r.Ingress {
		itself.Elements[fmt.Sprintf("%[1]v . %[1]v", addr)] = ""
	}
	t.Sets = append(t.Sets, itself)

	for _, d := range []struct {
		name, own, other string
		filters          map[netip.Addr]Filter
	}{
		{"egress", "saddr", "daddr", r.Egress},
		{"ingress", "daddr", "saddr", r.Ingress},
	} {
		verdicts := nft.Set{Name: d.name, Declaration: "type ipv4_addr : verdict", Elements: map[string]string{}}
		for addr, f := range d.filters {
			verdicts.Elements[addr.String()] = "accept"
			if f.Isolated {
				verdicts.Elements[addr.String()] = "goto " + t.Branch(d.name, f.render(d.other)...)
			}
		}
		t.Sets = append(t.Sets, verdicts)
		// Each direction has its own hook, because an accept ends only that hook.
		t.Chains = append(t.Chains,
			nft.Chain{Name: d.name, Rules: []string{
				"ct state { established, related } accept",
				"ip saddr . ip daddr @itself accept", // through a Service
				fmt.Sprintf("ip %s vmap @%s", d.own, d.name),
				"drop",
			}},
			nft.Chain{Name: "forward_" + d.name, Hook: "filter hook forward priority filter", Rules: []string{
				fmt.Sprintf("ip %s %v goto %s", d.own, r.PodRange, d.name),
			}})
	}
	t.Chains = append(t.Chains,
		// The machine holds the API server's address, but the API server is not the pod's node.
		nft.Chain{Name: "input", Hook: "filter hook input priority filter", Rules: []string{
			fmt.Sprintf("ip saddr %v ip daddr %v goto egress", r.PodRange, wire.NodeAPI.Addr()),
		}},
		// A pod with raw sockets could otherwise spoof another pod's address.
		nft.Chain{Name: "prerouting", Hook: "filter hook prerouting priority raw", Rules: []string{
			`iifname "veth*" meta nfproto ipv4 fib saddr . iif oif missing drop`,
		}})
	t.Protect(nft.Failsafe{
		Bit:     nft.PolicyBit,
		Input:   []nft.Selector{{From: r.PodRange, To: rtnetlink.Single(wire.NodeAPI.Addr())}},
		Forward: []nft.Selector{{From: r.PodRange}, {To: r.PodRange}},
	})
	return t
}

func renderSet(name string, members []netip.AddrPort) nft.Set {
	s := nft.Set{Name: name, Declaration: "type ipv4_addr", Elements: make(map[string]string, len(members))}
	withPorts := strings.HasPrefix(name, endpointSets)
	if withPorts {
		s.Declaration += " . inet_service"
	}
	for _, m := range members {
		if withPorts {
			s.Elements[fmt.Sprintf("%v . %d", m.Addr(), m.Port())] = ""
		} else {
			s.Elements[m.Addr().String()] = ""
		}
	}
	return s
}

// render returns the filter's rules. other is the field that holds the other end's address.
func (f Filter) render(other string) (rules []string) {
	for _, a := range f.Allowed {
		var rule strings.Builder
		if number := protocolNumbers[a.Protocol]; number != 0 {
			fmt.Fprintf(&rule, "meta l4proto %d ", number)
		} else if a.Protocol != "" {
			continue // a protocol of a later Kubernetes release
		}
		switch a.First {
		case 0:
		case a.Last:
			fmt.Fprintf(&rule, "th dport %d ", a.First)
		default:
			fmt.Fprintf(&rule, "th dport %d-%d ", a.First, a.Last)
		}
		switch {
		case a.Pods != "":
			fmt.Fprintf(&rule, "ip %s @%s ", other, a.Pods)
		case a.Endpoints != "":
			fmt.Fprintf(&rule, "ip daddr . th dport @%s ", a.Endpoints)
		case len(a.Ranges) > 0:
			ranges := make([]string, len(a.Ranges))
			for i, r := range a.Ranges {
				ranges[i] = ipam.FormatRange(r)
			}
			fmt.Fprintf(&rule, "ip %s { %s } ", other, strings.Join(ranges, ", "))
		}
		rules = append(rules, rule.String()+"accept")
	}
	slices.Sort(rules)
	return append(slices.Compact(rules), "drop")
}
