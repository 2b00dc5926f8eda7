package edge

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// announcement makes the kernel answer ARP for an address on a link. The address is not the host's, so none of the
// host's processes can be reached at it.
type announcement struct {
	Link    string     `json:"link"`
	Address netip.Addr `json:"address"`
}

// announcements lists the addresses that lie on a host network from which they may be reached.
func (c Config) announcements(h Host) (all []announcement) {
	for _, s := range c.Services {
		for _, link := range h.linksOf(netipx.IPRangeFrom(s.Address, s.Address)) {
			if !h.Owns(s.ArrivalAddress()) && (!s.Internal || slices.Contains(s.Via, link)) {
				all = append(all, announcement{link, s.Address})
			}
		}
	}
	return sortAnnouncements(all)
}

func sortAnnouncements(all []announcement) []announcement {
	slices.SortFunc(all, func(a, b announcement) int { return cmp.Or(cmp.Compare(a.Link, b.Link), a.Address.Compare(b.Address)) })
	return slices.Compact(all)
}

// proxyDelay names the sysctl for how long the kernel may delay a proxy ARP answer. The default is 0.8 s.
func proxyDelay(link string) string { return "ipv4/neigh/" + link + "/proxy_delay" }

// planAnnouncements saves in the state what announce is about to change.
func (r *state) planAnnouncements(wanted []announcement) error {
	r.Announced = sortAnnouncements(slices.Concat(r.Announced, wanted))
	r.ProxyDelays = maps.Clone(r.ProxyDelays)
	for _, a := range wanted {
		if _, saved := r.ProxyDelays[a.Link]; saved {
			continue
		}
		delay, err := rtnetlink.Sysctl(proxyDelay(a.Link))
		if err != nil {
			return err
		}
		if r.ProxyDelays == nil {
			r.ProxyDelays = map[string]string{}
		}
		r.ProxyDelays[a.Link] = delay
	}
	return nil
}

// announce makes the kernel answer for the wanted announcements only, and removes the others from the state.
func (r *state) announce(wanted []announcement) error {
	if len(r.Announced) == 0 {
		return nil
	}
	proxies, err := rtnetlink.Dump(func() ([]netlink.Neigh, error) { return netlink.NeighProxyList(0, netlink.FAMILY_V4) })
	if err != nil {
		return fmt.Errorf("list the announced addresses: %w", err)
	}
	type proxy struct {
		link    int
		address netip.Addr
	}
	present := map[proxy]bool{}
	keep := map[announcement]bool{}
	inUse := map[string]bool{}
	for _, p := range proxies {
		present[proxy{p.LinkIndex, rtnetlink.Addr(p.IP)}] = true
	}
	for _, a := range wanted {
		keep[a], inUse[a.Link] = true, true
	}
	var link netlink.Link
	for _, a := range r.Announced {
		if link == nil || link.Attrs().Name != a.Link {
			if link, err = netlink.LinkByName(a.Link); rtnetlink.IsNoLink(err) {
				continue
			} else if err != nil {
				return err
			}
		}
		entry := &netlink.Neigh{LinkIndex: link.Attrs().Index, Family: netlink.FAMILY_V4, Flags: netlink.NTF_PROXY, IP: a.Address.AsSlice()}
		switch exists := present[proxy{entry.LinkIndex, a.Address}]; {
		case keep[a] && !exists:
			if err = netlink.NeighSet(entry); err == nil {
				sendGratuitousARP(link, a.Address)
			}
		case !keep[a] && exists:
			err = netlink.NeighDel(entry)
		}
		if err != nil {
			return fmt.Errorf("announce %s on %s: %w", a.Address, a.Link, err)
		}
	}
	for name, delay := range r.ProxyDelays {
		if inUse[name] {
			delay = "0"
		} else {
			delete(r.ProxyDelays, name)
		}
		if err := rtnetlink.SetSysctl(proxyDelay(name), delay); err != nil {
			return err
		}
	}
	r.Announced = wanted
	return nil
}

// sendGratuitousARP updates neighbours that knew the address at another machine. If the packet is lost, they find out
// when their ARP entry expires.
func sendGratuitousARP(link netlink.Link, address netip.Addr) {
	mac := link.Attrs().HardwareAddr
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	// Closing a packet socket waits for the kernel, for longer than a whole change may take.
	defer func() { go unix.Close(fd) }()
	if len(mac) != 6 {
		return
	}
	request := []byte{0, unix.ARPHRD_ETHER, 0x08, 0x00, 6, 4, 0, 1} // for IPv4, with the lengths of both addresses
	to := &unix.SockaddrLinklayer{Ifindex: link.Attrs().Index, Halen: 6, Protocol: binary.NativeEndian.Uint16([]byte{0x08, 0x06})}
	copy(to.Addr[:], bytes.Repeat([]byte{0xff}, 6))
	_ = unix.Sendto(fd, slices.Concat(request, mac, address.AsSlice(), make([]byte, 6), address.AsSlice()), 0, to)
}
