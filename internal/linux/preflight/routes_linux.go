package preflight

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// No real network is wider. A wider route is a default route, or a VPN's piece of one, such as 0.0.0.0/1.
const widestNetwork = 8

type route struct {
	to    netip.Prefix
	link  string // empty for a route that leads nowhere
	table int
}

func (r route) String() string {
	text := fmt.Sprintf("this host's route to %s", r.to)
	if r.link != "" {
		text += " on the link " + r.link
	}
	if r.table != unix.RT_TABLE_MAIN && r.table != unix.RT_TABLE_LOCAL {
		text += fmt.Sprintf(" in table %d", r.table)
	}
	return text
}

// Routed returns the IPv4 ranges that the host routes, in any table. It leaves out default routes, VPNs' pieces of one,
// and the routes of the service or agent whose link names start with ownLinks.
func Routed(ownLinks string) ([]netip.Prefix, error) {
	routes, err := listRoutes(ownLinks)
	ranges := make([]netip.Prefix, len(routes))
	for i, r := range routes {
		ranges[i] = r.to
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges), err
}

// listRoutes sorts the widest routes first, so that a message names a network rather than an address in it.
func listRoutes(ownLinks string) ([]route, error) {
	all, names, err := dumpRoutes()
	if err != nil {
		return nil, fmt.Errorf("list this host's routes: %w", err)
	}
	var routes []route
	for _, r := range all {
		link := names[r.LinkIndex]
		if len(r.MultiPath) > 0 {
			link = names[r.MultiPath[0].LinkIndex]
		}
		own := ownLinks != "" && (strings.HasPrefix(link, ownLinks) || r.Priority == rtnetlink.ReservationMetric(ownLinks))
		if own || r.Dst == nil || r.Type == unix.RTN_THROW {
			continue
		}
		address, _ := netip.AddrFromSlice(r.Dst.IP.To4())
		if bits, _ := r.Dst.Mask.Size(); bits >= widestNetwork {
			routes = append(routes, route{netip.PrefixFrom(address, bits), link, r.Table})
		}
	}
	slices.SortStableFunc(routes, func(a, b route) int { return a.to.Bits() - b.to.Bits() })
	return routes, nil
}

func dumpRoutes() (routes []netlink.Route, linkNames map[int]string, err error) {
	routes, err = rtnetlink.Dump(func() ([]netlink.Route, error) {
		return netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{Table: unix.RT_TABLE_UNSPEC}, netlink.RT_FILTER_TABLE)
	})
	if err != nil {
		return nil, nil, err
	}
	links, err := rtnetlink.Dump(netlink.LinkList)
	linkNames = make(map[int]string, len(links))
	for _, l := range links {
		linkNames[l.Attrs().Index] = l.Attrs().Name
	}
	return routes, linkNames, err
}
