package edge

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/hostfirewall"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

const tablePrefix = "wetdock-"

// table is the host's rule set. containers are the indexes of Docker's and Podman's bridges.
func (c Config) table(containers []int, translations map[target]netip.Addr) nft.Table {
	own := strconv.Quote(LinkPrefix(c.ServiceID) + "*")
	host, balancing := ipam.HostAddress(c.Network), ipam.BalancingOf(c.Network)

	fromRouters := []string{
		"meta nfproto ipv6 drop",
		fmt.Sprintf("ip saddr != %s drop", c.Network),
		// Not every established packet: a connection must end when its opening does, or if it began while the rules were flushed.
		"ct direction reply accept",
		"ct state related accept",
		fmt.Sprintf("ip daddr %s tcp dport { %d, %d } accept", host, c.FrontDoorPort, c.DNSPort),
		fmt.Sprintf("ip daddr %s udp dport %d accept", host, c.DNSPort),
		fmt.Sprintf("ip daddr %s goto refuse", nft.AnonymousSet(ipam.Metadata)),
		destination + " @published accept", // filtered later, like any other client's packets
	}
	for _, o := range c.openings() {
		fromRouters = append(fromRouters,
			fmt.Sprintf("iifname %q tcp dport %d fib daddr type local accept", LinkName(c.ServiceID, o.Block), o.Port))
	}
	fromRouters = append(fromRouters,
		fmt.Sprintf("ip daddr %s goto refuse", c.Network),
		"fib daddr type { local, broadcast, multicast } goto refuse",
	)

	outward := []string{"ct state invalid drop"} // It would leave untranslated.
	if len(containers) > 0 {
		// A container's own address would bypass the filter in front of its published ports.
		outward = append(outward, fmt.Sprintf("oif %s ct direction original ct status & dnat == 0 goto refuse", nft.Links(containers)))
	}

	chains := []nft.Chain{
		nft.Refuse,
		{Name: "from_routers", Rules: fromRouters},
		{
			Name: "only_replies", Rules: []string{
				"ct direction reply accept", "ct state related accept", "ct state invalid drop", "goto refuse",
			},
		},
		{Name: "outward", Rules: append(outward, nft.Clamp)},
		{Name: "inward", Rules: []string{
			nft.Clamp,
			fmt.Sprintf("%s ip daddr %s oifname != %q accept", nft.ToVirtual.On("meta mark"), balancing.Virtual, sinkName(c.ServiceID)),
			"goto only_replies",
		}},
		// After connection tracking and before any DNAT, so that a port that Docker publishes still looks like the host's.
		{Name: "prerouting", Hook: "filter hook prerouting priority mangle", Rules: []string{
			fmt.Sprintf("iifname %s goto from_routers", own),
			fmt.Sprintf(`ip daddr %s ip daddr != %s iifname != "lo" goto only_replies`, c.Network, balancing.Pools),
		}},
		{Name: "forward", Hook: "filter hook forward priority mangle", Rules: []string{
			fmt.Sprintf("oifname %s goto inward", own),
			fmt.Sprintf("iifname %s goto outward", own),
		}},
		{Name: "postrouting", Hook: "nat hook postrouting priority srcnat", Rules: []string{
			fmt.Sprintf("iifname %s masquerade", own),
		}},
	}
	t := nft.Table{Name: tablePrefix + c.ServiceID, Chains: chains}
	c.addBalancers(&t, translations)
	t.Protect(c.failsafe())
	return t
}

// failsafe lets the routers reach only the front door and DNS, so that their nodes stay Ready.
func (c Config) failsafe() nft.Failsafe {
	routers, host := []nft.Selector{{From: c.Network}}, rtnetlink.Single(ipam.HostAddress(c.Network))
	return nft.Failsafe{Bit: nft.FilterBit, Input: routers, Forward: routers, Exempt: []nft.Selector{
		{From: c.Network, To: host, Protocol: unix.IPPROTO_TCP, Port: c.FrontDoorPort},
		{From: c.Network, To: host, Protocol: unix.IPPROTO_TCP, Port: c.DNSPort},
		{From: c.Network, To: host, Protocol: unix.IPPROTO_UDP, Port: c.DNSPort},
	}}
}

// forwarded matches all that the host must forward for the routers. The edge's own table narrows it further.
func (c Config) forwarded() []string {
	own := strconv.Quote(LinkPrefix(c.ServiceID) + "*")
	return []string{"iifname " + own, "oifname " + own}
}

// acceptRules lists what other firewalls must let through. The edge's own table narrows it further.
func (c Config) acceptRules() []hostfirewall.Rule {
	own := LinkPrefix(c.ServiceID) + "*"
	rules := []hostfirewall.Rule{
		{Chain: hostfirewall.Forward, In: own},
		{Chain: hostfirewall.Forward, Out: own, Established: true},
		{Chain: hostfirewall.Input, In: own, Established: true},
		{Chain: hostfirewall.Input, In: own, Protocol: "tcp", Port: c.FrontDoorPort, Internal: true},
		{Chain: hostfirewall.Input, In: own, Protocol: "tcp", Port: c.DNSPort, Internal: true},
		{Chain: hostfirewall.Input, In: own, Protocol: "udp", Port: c.DNSPort, Internal: true},
		{Chain: hostfirewall.Input, In: "lo", Protocol: "tcp", Port: c.FrontDoorPort, Internal: true},
		{Chain: hostfirewall.Input, In: "lo", Established: true},
	}
	if slices.ContainsFunc(c.Services, func(s Service) bool { return !s.Internal || len(s.Via) > 0 }) {
		rules = append(rules, hostfirewall.Rule{Chain: hostfirewall.Forward, Out: own})
	}
	if c.Public {
		rules = append(rules, hostfirewall.Rule{Chain: hostfirewall.Input, Protocol: "tcp", Port: c.FrontDoorPort})
	}
	for _, o := range c.openings() {
		rules = append(rules, hostfirewall.Rule{Chain: hostfirewall.Input, In: LinkName(c.ServiceID, o.Block), Protocol: "tcp", Port: o.Port})
	}
	return rules
}

// openings returns the openings sorted, so that the same openings give the same rules.
func (c Config) openings() []Opening {
	return slices.Compact(slices.SortedFunc(slices.Values(c.Openings), func(a, b Opening) int {
		return cmp.Or(a.Block.Addr().Compare(b.Block.Addr()), cmp.Compare(a.Port, b.Port))
	}))
}
