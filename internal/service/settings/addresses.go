package settings

import (
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"

	"github.com/wetdock/wetdock/internal/network/ipam"
)

// Loopback returns the front door's loopback address.
func (s Settings) Loopback() string {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), s.Listen.Port()).String()
}

// Listeners returns the front door's listen addresses: loopback, the routers' links, and whatever --listen adds.
func (s Settings) Listeners() []string {
	if s.Listen.Addr().IsUnspecified() {
		return []string{s.Listen.String()}
	}
	all := []string{s.Loopback(), netip.AddrPortFrom(ipam.HostAddress(s.Network), s.Listen.Port()).String()}
	if s.Listen.String() != s.Loopback() {
		all = append(all, s.Listen.String())
	}
	return all
}

// Advertised returns the address at which others reach the front door. own is this host's main address, if it has one.
func (s Settings) Advertised(own netip.Addr) string {
	switch {
	case s.Advertise != "":
		return s.Advertise
	case !s.Listen.Addr().IsUnspecified():
		return s.Listen.String()
	case own.IsValid():
		return netip.AddrPortFrom(own, s.Listen.Port()).String()
	}
	return s.Loopback()
}

// MainAddress returns an address of the link that holds the default route, or else of any link that is not wetdock's.
func MainAddress(network netip.Prefix) (found netip.Addr) {
	routes, _ := netlink.RouteList(nil, netlink.FAMILY_V4) // Without them, any address will do.
	addresses, _ := netlink.AddrList(nil, netlink.FAMILY_V4)
	for _, a := range addresses {
		addr, _ := netip.AddrFromSlice(a.IP.To4())
		if !addr.IsGlobalUnicast() || network.Contains(addr) {
			continue
		}
		if slices.ContainsFunc(routes, func(r netlink.Route) bool {
			return r.LinkIndex == a.LinkIndex && (r.Dst == nil || r.Dst.IP.IsUnspecified())
		}) {
			return addr
		}
		if !found.IsValid() {
			found = addr
		}
	}
	return found
}
