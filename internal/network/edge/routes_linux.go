package edge

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// rulePriority comes before the rules of VPNs.
const rulePriority = 78

// sinkName names a link that discards everything. The main table routes the load balancers' addresses there, so without
// the edge's rules they are closed, and no process on the host answers for them.
func sinkName(serviceID string) string { return LinkPrefix(serviceID) + "lb" }

// IsSink reports whether a link is a service's sink, which leads to no router.
func IsSink(serviceID, link string) bool { return link == sinkName(serviceID) }

// virtualTable is the routing table that sends marked packets to the routers.
func virtualTable(serviceID string) int { return rtnetlink.ReservationMetric(LinkPrefix(serviceID)) }

// route is in the virtual table if it has a gateway. Otherwise it is in the main table, and leads to the sink.
type route struct {
	to   netip.Prefix
	via  netip.Addr
	link int
}

// sinkPrefixes lists what the main table routes to the sink. For a range on one of the host's networks, it lists only
// the addresses in use.
func (c Config) sinkPrefixes(h Host) []netip.Prefix {
	all := []netip.Prefix{ipam.BalancingOf(c.Network).All}
	for _, r := range c.Ranges {
		if len(h.linksOf(r)) == 0 && !c.Network.Contains(r.From()) {
			all = r.AppendPrefixes(all)
		}
	}
	whole := len(all)
	for _, s := range c.Services {
		if !h.Owns(s.ArrivalAddress()) && !slices.ContainsFunc(all[:whole], func(p netip.Prefix) bool { return p.Contains(s.Address) }) {
			all = append(all, rtnetlink.Single(s.Address))
		}
	}
	return all
}

func (c Config) ensureRoutes(h Host) error {
	source := ipam.BalancingOf(c.Network).Host
	sink, err := ensureSink(c.ServiceID, source)
	if err != nil {
		return fmt.Errorf("set up the link %s: %w", sinkName(c.ServiceID), err)
	}
	wanted := map[route]bool{}
	for _, to := range c.sinkPrefixes(h) {
		wanted[route{to: to, link: sink}] = true
	}
	links := map[netip.Prefix]int{}
	for _, s := range c.Services {
		if _, known := links[s.Block]; !known {
			links[s.Block] = runningLink(LinkName(c.ServiceID, s.Block))
		}
		if links[s.Block] != 0 { // Until the router exists, the sink refuses the connections.
			wanted[route{rtnetlink.Single(s.Virtual), ipam.RouterAddress(s.Block), links[s.Block]}] = true
		}
	}

	table := virtualTable(c.ServiceID)
	present, err := rtnetlink.Dump(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{}, netlink.RT_FILTER_TABLE)
	})
	if err != nil {
		return fmt.Errorf("list the host's routes: %w", err)
	}
	for _, r := range present {
		found := route{rtnetlink.Prefix(r.Dst), rtnetlink.Addr(r.Gw), r.LinkIndex}
		switch {
		case r.Table != table && (r.Table != unix.RT_TABLE_MAIN || r.LinkIndex != sink):
		case wanted[found]:
			delete(wanted, found)
		default:
			err = errors.Join(err, ignore(netlink.RouteDel(&netlink.Route{
				Table: r.Table, Dst: r.Dst, LinkIndex: r.LinkIndex, Scope: netlink.SCOPE_NOWHERE,
			}), unix.ESRCH))
		}
	}
	for r := range wanted {
		// With its own metric, the route replaces none of the operator's.
		add := &netlink.Route{
			Dst: netipx.PrefixIPNet(r.to), LinkIndex: r.link, Src: source.AsSlice(), Scope: netlink.SCOPE_LINK, Priority: rulePriority,
		}
		if r.via.IsValid() {
			add.Table = table
			add.Gw = r.via.AsSlice()
			add.Scope = netlink.SCOPE_UNIVERSE
			add.Flags = int(netlink.FLAG_ONLINK)
		}
		if failure := netlink.RouteReplace(add); failure != nil {
			err = errors.Join(err, fmt.Errorf("route %s: %w", r.to, failure))
		}
	}
	if failure := ignore(netlink.RuleAdd(markRule(c.ServiceID)), unix.EEXIST); failure != nil {
		err = errors.Join(err, fmt.Errorf("add the routing rule for load balancers: %w", failure))
	}
	return err
}

func removeRoutes(serviceID string) error {
	// A kernel with no policy routing has no such rule.
	if err := ignore(netlink.RuleDel(markRule(serviceID)), unix.ENOENT, unix.EOPNOTSUPP); err != nil {
		return fmt.Errorf("remove the routing rule for load balancers: %w", err)
	}
	link, err := netlink.LinkByName(sinkName(serviceID))
	if rtnetlink.IsNoLink(err) {
		return nil
	}
	if err == nil {
		err = netlink.LinkDel(link) // This deletes its routes too. The other routes are deleted with the routers' links.
	}
	return err
}

func markRule(serviceID string) *netlink.Rule {
	rule := netlink.NewRule()
	rule.Family = netlink.FAMILY_V4
	rule.Priority = rulePriority
	rule.Table = virtualTable(serviceID)
	rule.Mark, rule.Mask = uint32(nft.ToVirtual), new(uint32(nft.MarkMask))
	rule.Protocol = unix.RTPROT_KERNEL // systemd-networkd deletes the rules of every other protocol.
	return rule
}

// ensureSink creates a bridge with no ports, because not every kernel has dummy links.
func ensureSink(serviceID string, address netip.Addr) (index int, err error) {
	name := sinkName(serviceID)
	link, err := netlink.LinkByName(name)
	if rtnetlink.IsNoLink(err) {
		attrs := netlink.NewLinkAttrs()
		// udev leaves a link alone whose MAC address was given.
		attrs.Name, attrs.HardwareAddr = name, append(net.HardwareAddr{0x02, 0x76}, address.AsSlice()...)
		if err = netlink.LinkAdd(&netlink.Bridge{LinkAttrs: attrs, MulticastSnooping: new(false)}); err == nil {
			link, err = netlink.LinkByName(name)
		}
	}
	if err != nil {
		return 0, err
	}
	if link.Attrs().Flags&net.FlagUp == 0 {
		err = errors.Join(
			netlink.LinkSetAlias(link, "wetdock service "+serviceID+" load balancers"),
			rtnetlink.SetSysctl("ipv6/conf/"+name+"/disable_ipv6", "1"),
			rtnetlink.SetSysctl("ipv4/conf/"+name+"/ignore_routes_with_linkdown", "0"),
			netlink.LinkSetARPOff(link), netlink.LinkSetUp(link))
	}
	errAddr := netlink.AddrAdd(link, &netlink.Addr{IPNet: netipx.AddrIPNet(address)})
	return link.Attrs().Index, errors.Join(err, ignore(errAddr, unix.EEXIST))
}

// runningLink returns the index of a link that is up and so can have routes, or zero.
func runningLink(name string) int {
	link, err := netlink.LinkByName(name)
	if err != nil || link.Attrs().Flags&net.FlagUp == 0 {
		return 0
	}
	return link.Attrs().Index
}

func ignore(err error, harmless ...error) error {
	if slices.ContainsFunc(harmless, func(h error) bool { return errors.Is(err, h) }) {
		return nil
	}
	return err
}
