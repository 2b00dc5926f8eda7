package dataplane

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/network/router"
)

// firstTable, plus a node's mark, is the routing table that sends everything to that node.
const (
	firstTable   = 1000
	rulePriority = 100
)

// ensureRoutes gives each node its table and rule, whether it is in rotation or not: open connections need them.
// relay is the index of the link to joined machines.
func (c Config) ensureRoutes(relay int) error {
	bridge, errBridge := netlink.LinkByName(router.Bridge)
	rules, errRules := rtnetlink.Dump(func() ([]netlink.Rule, error) { return netlink.RuleList(netlink.FAMILY_V4) })
	routes, errRoutes := rtnetlink.Dump(func() ([]netlink.Route, error) { return netlink.RouteList(nil, netlink.FAMILY_V4) })
	if err := errors.Join(errBridge, errRules, errRoutes); err != nil {
		return fmt.Errorf("read the router's routes: %w", err)
	}
	var errs []error
	hasRule := map[uint32]bool{}
	for _, rule := range rules {
		hasRule[rule.Mark] = true
		if rule.Priority == rulePriority && !slices.ContainsFunc(c.Nodes, func(n Node) bool { return mark(n.Address) == rule.Mark }) {
			errs = append(errs, netlink.RuleDel(markRule(rule.Mark)))
		}
	}
	for _, r := range routes {
		to := rtnetlink.Prefix(r.Dst).Addr()
		if r.LinkIndex == relay && !slices.ContainsFunc(c.Nodes, func(n Node) bool { return n.Joined && n.Address == to }) {
			errs = append(errs, netlink.RouteDel(&netlink.Route{Dst: r.Dst, LinkIndex: relay, Scope: r.Scope}))
		}
	}
	for _, n := range c.Nodes {
		link := bridge.Attrs().Index
		if n.Joined {
			link = relay
			errs = append(errs, c.routeViaRelay(n.Address, relay))
		}
		errs = append(errs, netlink.RouteReplace(&netlink.Route{
			Table: firstTable + int(mark(n.Address)), LinkIndex: link, Gw: n.Address.AsSlice(), Flags: unix.RTNH_F_ONLINK,
		}))
		if !hasRule[mark(n.Address)] {
			errs = append(errs, netlink.RuleAdd(markRule(mark(n.Address))))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("route to the nodes: %w", err)
	}
	return nil
}

// routeViaRelay gives a node a MAC address that encodes its IP address, from which the relay learns where a packet must go.
func (c Config) routeViaRelay(node netip.Addr, relay int) error {
	return errors.Join(
		netlink.NeighSet(&netlink.Neigh{LinkIndex: relay, State: netlink.NUD_PERMANENT, IP: node.AsSlice(), HardwareAddr: macOf(node)}),
		netlink.RouteReplace(&netlink.Route{
			Dst: netipx.AddrIPNet(node), LinkIndex: relay, Scope: netlink.SCOPE_LINK, Src: ipam.RouterAddress(c.Block).AsSlice(),
		}))
}

func markRule(mark uint32) *netlink.Rule {
	rule := netlink.NewRule()
	rule.Family = netlink.FAMILY_V4
	rule.Priority = rulePriority
	rule.Mark = mark
	rule.Table = firstTable + int(mark)
	return rule
}

// deleteStaleFlows deletes the UDP flows to nodes that cannot serve them, so that a flow's next packet gets another
// node. TCP connections are left: they survive a short outage, and could not move anyway.
func (c Config) deleteStaleFlows(h health) error {
	services, nodes := map[netip.Addr]Service{}, map[uint32]netip.Addr{}
	for _, s := range c.Services {
		services[s.Virtual] = s
	}
	for _, n := range c.Nodes {
		nodes[mark(n.Address)] = n.Address
	}
	return rtnetlink.DeleteConntrackFlows(func(flow *netlink.ConntrackFlow) bool {
		node, exists := nodes[flow.Mark]
		if flow.Forward.Protocol != unix.IPPROTO_UDP || flow.Mark == 0 {
			return false
		}
		v := h.nodeState(node, services[rtnetlink.Addr(flow.Forward.DstIP)])
		return !exists || v == failing || v == restarting
	})
}
