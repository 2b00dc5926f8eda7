package podnet

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// A hop is the real network's route to one of a peer's endpoints.
type hop struct {
	endpoint netip.Addr
	source   netip.Addr // this machine's real address on that route
	link     int
	limit    int // the largest packet that it could carry; 0 if the hop is unusable
}

// resolve asks the kernel whether a path of kind k to the endpoint is possible.
func (n *Network) resolve(p *peer, k kind, endpoint netip.Addr) hop {
	if !slices.Contains(p.Endpoints, endpoint) {
		return hop{}
	}
	// An endpoint that is also this machine's own address is of type local.
	routes, err := netlink.RouteGet(endpoint.AsSlice())
	if err != nil || len(routes) == 0 || routes[0].Type != unix.RTN_UNICAST {
		return hop{}
	}
	r := routes[0]
	h := hop{endpoint: endpoint, source: rtnetlink.Addr(r.Src), link: r.LinkIndex}
	link, err := netlink.LinkByIndex(h.link)
	if err != nil || !n.config.canTransport(h.source) {
		return hop{}
	}
	mtu := cmp.Or(r.MTU, link.Attrs().MTU)
	switch {
	case k == byRoute && r.Gw == nil && link.Attrs().EncapType == "ether":
		h.limit = min(mtu, MTU)
	case k == byVXLAN && n.links.vxlan != 0:
		h.limit = min(mtu-vxlanOverhead, MTU)
	}
	if h.limit <= smallProbe {
		return hop{}
	}
	return h
}

// ownEndpoints lists the machine's real addresses. Those of bridges come last, because most are Docker's and lead nowhere.
func ownEndpoints(c Config) ([]netip.Addr, error) {
	if !c.direct() {
		return nil, nil
	}
	addrs, err := addresses(nil)
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	var first, last []netip.Addr
	for _, a := range addrs {
		addr := rtnetlink.Addr(a.IP)
		if a.Scope != unix.RT_SCOPE_UNIVERSE || !c.canTransport(addr) || slices.Contains(first, addr) {
			continue
		}
		link, err := netlink.LinkByIndex(a.LinkIndex)
		switch {
		case err != nil || link.Attrs().RawFlags&(unix.IFF_LOWER_UP|unix.IFF_LOOPBACK) != unix.IFF_LOWER_UP:
		case link.Type() == "bridge":
			last = append(last, addr)
		default:
			first = append(first, addr)
		}
	}
	all := slices.Concat(first, last)
	return all[:min(len(all), maxEndpoints)], nil
}

// Check returns why a machine cannot join with config c, without changing anything. It reads only MachineID, Local and
// the cluster's ranges, so it can run before the machine is enrolled.
func Check(c Config) error {
	if link, err := netlink.LinkByName(relayLink); err == nil && link.Attrs().Alias != ownerTag(c.MachineID) {
		return fmt.Errorf("the link %s shows that this machine is in a cluster already; run wetdock node leave first", relayLink)
	}
	if c.Local {
		return nil
	}
	routes, err := rtnetlink.Dump(func() ([]netlink.Route, error) { return netlink.RouteList(nil, netlink.FAMILY_V4) })
	if err != nil {
		return fmt.Errorf("list routes: %w", err)
	}
	for _, r := range routes {
		dst := rtnetlink.Prefix(r.Dst)
		for _, wanted := range c.ranges() {
			// A wide route via a gateway, such as a VPN's, only loses a part that it may not use.
			clash := within(dst, wanted) || r.Gw == nil && dst.Contains(rtnetlink.Addr(r.Src)) && dst.Overlaps(wanted)
			if clash && !isOurs(r) {
				return fmt.Errorf("this machine's network %v overlaps the cluster's range %v; "+
					"renumber that network, or use a cluster with other ranges", dst, wanted)
			}
		}
	}
	return nil
}
