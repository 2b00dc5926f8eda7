package nft

import (
	"fmt"
	"net/netip"
	"slices"
)

// Failsafe blocks the packets that a table filters for as long as the table is missing, with no process involved.
//
// The table sets a bit in these packets' marks, and XFRM policies, which a flush of nftables leaves alone, block the
// packets that lack it. Routing rules could not do this: they do not see local delivery, and they also apply to the
// reverse-path filter and to proxy ARP, where there is no mark.
type Failsafe struct {
	Bit Bit
	// Shared are the bits, including Bit, in which another program keeps a value. A packet that has such a value keeps
	// it, and is never blocked.
	Shared Bit
	// Input and Forward select packets by the addresses and ports that they arrived with, before any translation.
	Input, Forward []Selector
	// Exempt is the part of Input that passes without the table.
	Exempt []Selector
}

// Selector matches IPv4 packets, or IPv6 packets if To is such a network. A zero field matches all of them.
type Selector struct {
	From, To netip.Prefix
	Protocol uint8
	// Port is the destination port or, with LastPort, the first port of a range. It needs Protocol.
	Port, LastPort uint16
}

// Bit is a bit of a packet's mark. Tables that filter the same packets need different ones.
type Bit uint32

// The bits. kube-proxy, the portmap plugin, Calico and Tailscale use none of them.
const (
	PolicyBit     Bit = 0x400
	FilterBit     Bit = 0x800
	ForwardingBit Bit = 0x1000
)

// Chains returns the chains that set the bit after other programs have set their marks, and clear it once the XFRM
// policies have seen it.
func (f Failsafe) Chains() []Chain {
	unmarked := ""
	if f.Shared != 0 {
		unmarked = fmt.Sprintf(" meta mark & %#x == 0", f.Shared)
	}
	var rules []string
	for _, s := range slices.Concat(f.Input, f.Forward) {
		for _, match := range s.matches() {
			if rule := fmt.Sprintf("%s%s meta mark set meta mark | %#x accept", match, unmarked, f.Bit); !slices.Contains(rules, rule) {
				rules = append(rules, rule)
			}
		}
	}
	unset := fmt.Sprintf("meta nfproto ipv4 meta mark set meta mark & %#x", ^f.Bit)
	if f.Shared != 0 {
		unset = fmt.Sprintf("meta mark & %#x == %#x %s", f.Shared|f.Bit, f.Bit, unset)
	}
	return []Chain{
		{Name: "failsafe_set", Hook: "filter hook prerouting priority 1000", Rules: rules},
		{Name: "failsafe_clear", Hook: "filter hook forward priority -1000", Rules: []string{unset}},
	}
}

// matches returns expressions that cover at least the selector's packets, which DNAT may have changed by now.
func (s Selector) matches() []string {
	switch {
	case s.To.Addr().Is6():
		return []string{fmt.Sprint("ip6 daddr ", s.To)}
	case s.From.IsValid():
		return []string{fmt.Sprint("ip saddr ", s.From)}
	case s.To.IsValid():
		return []string{fmt.Sprint("ip daddr ", s.To), fmt.Sprint("ct original ip daddr ", s.To), fmt.Sprint("ct reply ip daddr ", s.To)}
	case s.Port != 0:
		protocol, ports := fmt.Sprint("meta nfproto ipv4 meta l4proto ", s.Protocol), Ports(s.Port, s.LastPort)
		return []string{
			protocol + " th dport " + ports,
			protocol + " ct direction original ct original proto-dst " + ports,
			protocol + " ct direction reply ct reply proto-dst " + ports,
		}
	}
	// The host's own packets keep their marks, which a VPN may compare whole.
	return []string{"meta nfproto ipv4 fib daddr type unicast"}
}
