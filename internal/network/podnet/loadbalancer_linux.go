package podnet

import (
	"fmt"

	"github.com/vishvananda/netlink"

	"github.com/wetdock/wetdock/internal/linux/nft"
)

// A load balancer's packets come from the router with the client's address. A local machine answers by its default
// route. A joined machine marks these connections, and the mark routes their replies to the relay.
const (
	replyTable    = 8480
	replyPriority = 77
	// localLink is the name that the router gives a local machine's link.
	localLink = "eth0"
)

func (c Config) loadBalancerChains() []nft.Chain {
	// Until kube-proxy knows a new load balancer, its packets would be sent back, and their connection would stay untranslated.
	dropUntranslated := func(link string) string {
		return fmt.Sprintf("iifname %[1]q oifname %[1]q ip daddr != %[2]s ct direction original drop", link, c.cluster())
	}
	if c.Local {
		return []nft.Chain{
			{Name: "balanced_forward", Hook: "filter hook forward priority filter", Rules: []string{dropUntranslated(localLink)}},
		}
	}
	arriving := fmt.Sprintf("iifname %q ip saddr != %s ct direction original %s", relayLink, c.cluster(), nft.FromRouter.Set("ct mark"))
	// In both directions, so that the reverse-path filter also finds the client behind the relay.
	follow := nft.FromRouter.On("ct mark") + " " + nft.FromRouter.Set("meta mark")
	return []nft.Chain{
		{Name: "balanced_arrival", Hook: "filter hook prerouting priority mangle", Rules: []string{arriving, follow}},
		{Name: "balanced_output", Hook: "route hook output priority mangle", Rules: []string{"ct direction reply " + follow}},
		{Name: "balanced_forward", Hook: "filter hook forward priority filter", Rules: []string{
			dropUntranslated(relayLink),
			// VXLAN's outer packet would inherit the mark, and follow it.
			nft.FromRouter.On("meta mark") + " " + nft.Mark(0).Set("meta mark"),
		}},
	}
}

// replyRoutes sends all marked packets to the relay, except those that stay in the cluster.
func replyRoutes(c Config, l links) []route {
	if c.Local {
		return nil
	}
	routes := []route{{table: replyTable, dst: defaultRoute, link: l.relay}}
	for _, r := range c.ranges() {
		routes = append(routes, route{table: replyTable, dst: r, throw: true})
	}
	return routes
}

func setReplyRule(wanted bool) error {
	rule := netlink.NewRule()
	rule.Priority = replyPriority
	rule.Table = replyTable
	rule.Mark = uint32(nft.FromRouter)
	rule.Mask = new(uint32(nft.MarkMask))
	if err := setRule(wanted, rule); err != nil {
		return fmt.Errorf("routing rule for load balancers: %w", err)
	}
	return nil
}
