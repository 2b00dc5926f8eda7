package podnet

import (
	"fmt"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/wetdock/wetdock/internal/ipam"
	"github.com/wetdock/wetdock/internal/nft"
)

// A load balancer's packets come from the router with the client's address. A local machine answers by its default route.
// A joined one marks these connections, and the mark leads their replies to the relay.
const (
	replyTable    = 8480
	replyPriority = 77
	// localLink is what the router names a local machine's link.
	localLink = "eth0"
)

func (c Config) balancedChains() []nft.Chain {
	// Until kube-proxy knows a new load balancer, its packets would go back, and their connection stay untranslated.
	early := func(link string) string {
		return fmt.Sprintf("iifname %[1]q oifname %[1]q ip daddr != %[2]s ct direction original drop", link, c.cluster())
	}
	if c.Local {
		return []nft.Chain{{Name: "balanced_forward", Hook: "filter hook forward priority filter", Rules: []string{early(localLink)}}}
	}
	arriving := []string{
		fmt.Sprintf("iifname %q ip saddr != %s ct direction original %s", relayLink, c.cluster(), nft.FromRouter.Set("ct mark")),
	}
	// kube-proxy would serve a neighbour that routes an internal address through this machine, or knows the node port.
	for _, way := range c.internalWays() {
		arriving = append(arriving, fmt.Sprintf(`iifname != { "lo", %q } ip saddr != %s ct direction original %s %s`, relayLink, c.cluster(), way, sneaking.Set("ct mark")))
	}
	// In both directions, so that the reverse-path filter also finds the client behind the relay.
	follow := nft.FromRouter.On("ct mark") + " " + nft.FromRouter.Set("meta mark")
	sneaked := sneaking.On("ct mark") + " ct status dnat drop"
	return []nft.Chain{
		{Name: "balanced_arrival", Hook: "filter hook prerouting priority mangle", Rules: append(arriving, follow)},
		{Name: "balanced_output", Hook: "route hook output priority mangle", Rules: []string{"ct direction reply " + follow}},
		{Name: "balanced_input", Hook: "filter hook input priority filter", Rules: []string{sneaked}},
		{Name: "balanced_forward", Hook: "filter hook forward priority filter", Rules: []string{
			early(relayLink),
			sneaked,
			// VXLAN's outer packet would inherit the mark, and follow it.
			nft.FromRouter.On("meta mark") + " " + nft.Mark(0).Set("meta mark"),
		}},
	}
}

func (c Config) internalWays() (matches []string) {
	add := func(format string, values []string) {
		if len(values) > 0 {
			matches = append(matches, fmt.Sprintf(format, strings.Join(values, ", ")))
		}
	}
	var ranges []string
	for _, r := range c.Internal.Ranges {
		ranges = append(ranges, ipam.FormatRange(r))
	}
	numbers := func(ports []uint16) []string { return strings.Fields(strings.Trim(fmt.Sprint(ports), "[]")) }
	add("ip daddr { %s } fib daddr type != local", ranges)
	add("tcp dport { %s } fib daddr type local", numbers(c.Internal.TCPPorts))
	add("udp dport { %s } fib daddr type local", numbers(c.Internal.UDPPorts))
	return matches
}

// sneaking is on a neighbour's connection to an internal load balancer. It counts only if kube-proxy translates it.
const sneaking nft.Mark = 0x78

// replyRoutes lead all that is marked to the relay, but for what stays in the cluster.
func replyRoutes(c Config, l links) []route {
	if c.Local {
		return nil
	}
	routes := []route{{table: replyTable, dst: everywhere, link: l.relay}}
	for _, r := range c.ranges() {
		routes = append(routes, route{table: replyTable, dst: r, throw: true})
	}
	return routes
}

func setReplyRule(wanted bool) error {
	rule := netlink.NewRule()
	rule.Priority, rule.Table, rule.Mark, rule.Mask = replyPriority, replyTable, uint32(nft.FromRouter), new(uint32(nft.MarkMask))
	if err := setRule(wanted, rule); err != nil {
		return fmt.Errorf("routing rule for load balancers: %w", err)
	}
	return nil
}
