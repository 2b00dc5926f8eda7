package podnet

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// neighbourEntries map a peer's wetdock address to its MAC address, and that to its endpoint. Both are keyed by what the
// service assigned, so a peer that claims an endpoint redirects only its own packets.
func neighbourEntries(link int, addr, endpoint netip.Addr) []netlink.Neigh {
	mac := vxlanMAC(addr)
	return []netlink.Neigh{
		{
			LinkIndex: link, Family: unix.AF_BRIDGE, Flags: netlink.NTF_SELF,
			State: netlink.NUD_PERMANENT, HardwareAddr: mac, IP: endpoint.AsSlice(),
		},
		{LinkIndex: link, Family: unix.AF_INET, State: netlink.NUD_PERMANENT, HardwareAddr: mac, IP: addr.AsSlice()},
	}
}

func installNeighbour(link int, addr, endpoint netip.Addr) error {
	for _, e := range neighbourEntries(link, addr, endpoint) {
		if err := netlink.NeighSet(&e); err != nil {
			return fmt.Errorf("VXLAN neighbour %v: %w", addr, err)
		}
	}
	return nil
}

// syncNeighbours is called with mu held.
func (n *Network) syncNeighbours() error {
	if n.links.vxlan == 0 {
		return nil
	}
	type slot struct {
		family int
		mac    string
	}
	slotOf := func(e netlink.Neigh) slot { return slot{e.Family, string(e.HardwareAddr)} }
	unwanted := map[slot]netlink.Neigh{}
	for _, family := range []int{unix.AF_BRIDGE, unix.AF_INET} {
		entries, err := rtnetlink.Dump(func() ([]netlink.Neigh, error) { return netlink.NeighList(n.links.vxlan, family) })
		if err != nil {
			return fmt.Errorf("list VXLAN neighbours: %w", err)
		}
		for _, e := range entries {
			if e.State&netlink.NUD_PERMANENT != 0 {
				unwanted[slotOf(e)] = e
			}
		}
	}
	var errs []error
	for _, p := range n.peers {
		if p.hops[byVXLAN].limit == 0 {
			continue
		}
		intact := true
		for _, e := range neighbourEntries(n.links.vxlan, p.Address, p.hops[byVXLAN].endpoint) {
			intact = intact && unwanted[slotOf(e)].IP.Equal(e.IP)
			delete(unwanted, slotOf(e))
		}
		if !intact {
			errs = append(errs, n.installHop(p, byVXLAN))
		}
	}
	for _, e := range unwanted {
		if err := netlink.NeighDel(&e); err != nil && !errors.Is(err, unix.ENOENT) {
			errs = append(errs, fmt.Errorf("delete VXLAN neighbour %v: %w", e.IP, err))
		}
	}
	return errors.Join(errs...)
}
