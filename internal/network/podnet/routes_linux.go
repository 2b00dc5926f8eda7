package podnet

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

const (
	// These two mark this package's routes. With a metric of their own, they never replace anybody else's.
	routeProtocol = 119
	routeMetric   = 8479

	// probeTable holds, for probes alone, the route to each peer that is being tested. Through it a reverse-path filter
	// also accepts the peer's probes, while the peer's other packets still come another way.
	probeTable    = 8479
	probePriority = 79
)

type route struct {
	table  int
	dst    netip.Prefix
	via    netip.Addr
	link   int  // 0 makes dst unreachable
	throw  bool // to the next table instead
	onlink bool
	mtu    int
}

var defaultRoute = netip.PrefixFrom(netip.IPv4Unspecified(), 0)

func isOurs(r netlink.Route) bool { return r.Protocol == routeProtocol && r.Priority == routeMetric }

// baseRoutes keep the cluster's packets off the default route, and give Services a route where there is no default.
func baseRoutes(c Config, l links) []route {
	routes := []route{{table: unix.RT_TABLE_MAIN, dst: c.ServiceRange, link: l.relay}}
	if !c.Local { // A local machine's router is in this range too.
		routes = append(routes, route{table: unix.RT_TABLE_MAIN, dst: c.NodeRange, link: l.relay})
	}
	if c.CNI {
		routes = append(routes, route{table: unix.RT_TABLE_MAIN, dst: c.PodRange})
		if c.ClusterPodRange != c.PodRange {
			routes = append(routes, route{table: unix.RT_TABLE_MAIN, dst: c.ClusterPodRange, link: l.relay})
		}
	}
	return routes
}

func peerRoutes(c Config, l links, p *peer) (routes []route) {
	for _, dst := range p.prefixes() {
		r := route{table: unix.RT_TABLE_MAIN, dst: dst, link: l.relay}
		switch {
		case c.Local && p.Local:
			r.link = l.shared
			r.via = p.Address
			r.onlink = true
		case p.kind == byVXLAN:
			r.link = l.vxlan
			r.via = p.Address
			r.onlink = true
			r.mtu = p.mtu
		case p.kind == byRoute:
			r.link = p.hops[byRoute].link
			r.via = p.hops[byRoute].endpoint
			r.mtu = p.mtu
		}
		routes = append(routes, r)
	}
	return routes
}

func probeRoute(p *peer) route {
	h := p.hops[byRoute]
	return route{table: probeTable, dst: single(p.Address), via: h.endpoint, link: h.link}
}

func (r route) install(source netip.Addr) error {
	want := &netlink.Route{
		Table: r.table, Dst: netipx.PrefixIPNet(r.dst), Gw: r.via.AsSlice(), LinkIndex: r.link, MTU: r.mtu,
		Src: source.AsSlice(), Protocol: routeProtocol, Priority: routeMetric,
	}
	switch {
	case r.throw:
		want.Type, want.Src = unix.RTN_THROW, nil
	case r.link == 0:
		want.Type, want.Src = unix.RTN_UNREACHABLE, nil
	case !r.via.IsValid():
		want.Scope = netlink.SCOPE_LINK
	case r.onlink:
		want.Flags = unix.RTNH_F_ONLINK
	}
	if err := netlink.RouteReplace(want); err != nil {
		return fmt.Errorf("route %v: %w", r.dst, err)
	}
	return nil
}

func ourRoutes() (map[route]netlink.Route, error) {
	all, err := rtnetlink.Dump(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Protocol: routeProtocol},
			netlink.RT_FILTER_PROTOCOL|netlink.RT_FILTER_TABLE)
	})
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	ours := map[route]netlink.Route{}
	for _, r := range all {
		if isOurs(r) {
			ours[route{
				r.Table, rtnetlink.Prefix(r.Dst), rtnetlink.Addr(r.Gw), r.LinkIndex,
				r.Type == unix.RTN_THROW, r.Flags&unix.RTNH_F_ONLINK != 0, r.MTU,
			}] = r
		}
	}
	return ours, nil
}

// deleteRoutes deletes those of this package's routes whose destination is not kept in its table.
func deleteRoutes(routes map[route]netlink.Route, keep map[route]bool) error {
	for r, found := range routes {
		if keep[route{table: r.table, dst: r.dst}] {
			continue
		}
		err := netlink.RouteDel(&netlink.Route{
			Table: r.table, Dst: found.Dst, Type: found.Type, Scope: netlink.SCOPE_NOWHERE, Protocol: routeProtocol, Priority: routeMetric,
		})
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("delete the route to %v: %w", r.dst, err)
		}
	}
	return nil
}

// installRoutes moves a peer to its chosen path or, if the kernel refuses that, to the relay.
func (n *Network) installRoutes(p *peer) error {
	for _, r := range peerRoutes(n.config, n.links, p) {
		if err := r.install(n.config.Address); err != nil {
			if p.kind == byRelay {
				return err
			}
			n.abandon(p, err)
			return n.installRoutes(p)
		}
	}
	return nil
}

func (n *Network) installHop(p *peer, k kind) error {
	if k == byRoute {
		return probeRoute(p).install(n.config.Address)
	}
	return installNeighbour(n.links.vxlan, p.Address, p.hops[k].endpoint)
}

// syncRoutes makes the kernel's routes, rule and VXLAN neighbours match. The caller holds mu.
func (n *Network) syncRoutes() error {
	present, err := ourRoutes()
	if err != nil {
		return err
	}
	keep := map[route]bool{}
	missing := func(routes ...route) (found bool) {
		for _, r := range routes {
			keep[route{table: r.table, dst: r.dst}] = true
			_, ok := present[r]
			found = found || !ok
		}
		return found
	}
	errs := []error{n.syncNeighbours(), setProbeRule(n.config.direct(), n.config.NodeRange), setReplyRule(!n.config.Local)}
	for _, r := range append(baseRoutes(n.config, n.links), replyRoutes(n.config, n.links)...) {
		if missing(r) {
			errs = append(errs, r.install(n.config.Address))
		}
	}
	for _, p := range n.peers {
		if p.hops[byRoute].limit > 0 && missing(probeRoute(p)) && n.installHop(p, byRoute) != nil {
			n.recheckHops(p)
		}
		if missing(peerRoutes(n.config, n.links, p)...) {
			errs = append(errs, n.installRoutes(p))
		}
	}
	return errors.Join(append(errs, deleteRoutes(present, keep))...)
}

// setProbeRule adds or deletes the rule that sends probes to their table.
func setProbeRule(wanted bool, nodeRange netip.Prefix) error {
	rule, ports := netlink.NewRule(), netlink.NewRulePortRange(probePort, probePort)
	rule.Priority, rule.Table = probePriority, probeTable
	if wanted {
		rule.Dst = netipx.PrefixIPNet(nodeRange)
		rule.IPProto = unix.IPPROTO_UDP
		rule.Sport = ports
		rule.Dport = ports
	}
	if err := setRule(wanted, rule); err != nil {
		return fmt.Errorf("routing rule for probes: %w", err)
	}
	return nil
}

// setRule adds or deletes the one rule that leads to its table.
func setRule(wanted bool, rule *netlink.Rule) error {
	present, err := rtnetlink.Dump(func() ([]netlink.Rule, error) {
		return netlink.RuleListFiltered(netlink.FAMILY_V4, &netlink.Rule{Table: rule.Table}, netlink.RT_FILTER_TABLE)
	})
	// systemd-networkd deletes the rules of every other protocol.
	rule.Family, rule.Protocol = netlink.FAMILY_V4, unix.RTPROT_KERNEL
	switch {
	case !wanted && errors.Is(err, unix.EOPNOTSUPP): // A kernel with no policy routing has no such rule.
		return nil
	case err == nil && wanted && len(present) == 0:
		return netlink.RuleAdd(rule)
	case err == nil && !wanted && len(present) > 0:
		return netlink.RuleDel(rule)
	}
	return err
}
