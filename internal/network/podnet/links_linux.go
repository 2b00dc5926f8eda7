package podnet

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/wire"
)

// links holds the index of each link that routes use, or 0 where there is none.
type links struct {
	relay, vxlan int
	shared       int // with the other local machines
	podMTU       int
}

func ensureLinks(c Config) (l links, err error) {
	l.podMTU = MTU
	addrs := []netip.Addr{c.Address, wire.NodeAPI.Addr()}
	if c.Local {
		shared, err := linkHolding(c.Address)
		if err != nil {
			return l, err
		}
		l.shared = shared.Attrs().Index
		l.podMTU = min(shared.Attrs().MTU, MTU)
		addrs = addrs[1:]
	}
	l.relay, err = ensureLink(relayLink, c.MachineID, addrs, createRelayLink)
	if err != nil {
		return l, err
	}
	if !c.direct() {
		return l, deleteLink(vxlanLink, c.MachineID)
	}
	l.vxlan, err = ensureLink(vxlanLink, c.MachineID, addrs[:1], func() error {
		// Learning is off: only probes decide where a frame goes.
		attrs := netlink.NewLinkAttrs()
		attrs.Name, attrs.HardwareAddr = vxlanLink, vxlanMAC(c.Address)
		return netlink.LinkAdd(&netlink.Vxlan{LinkAttrs: attrs, VxlanId: 1, Port: vxlanPort, UDPCSum: true})
	})
	if errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EADDRINUSE) {
		return l, nil // With no VXLAN in this kernel, or its port taken, the other two paths remain.
	}
	return l, err
}

// vxlanMAC is derived from the wetdock address, so that no ARP is needed.
func vxlanMAC(addr netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 'w'}, addr.AsSlice()...)
}

func ensureLink(name, machineID string, addrs []netip.Addr, create func() error) (index int, err error) {
	link, err := netlink.LinkByName(name)
	if rtnetlink.IsNoLink(err) {
		if err = create(); err == nil {
			link, err = netlink.LinkByName(name)
		}
	}
	if err == nil {
		err = configureLink(link, machineID, addrs)
	}
	if err != nil {
		return 0, fmt.Errorf("set up the link %s: %w", name, err)
	}
	return link.Attrs().Index, nil
}

func configureLink(link netlink.Link, machineID string, addrs []netip.Addr) error {
	attrs := link.Attrs()
	if attrs.Alias == "" {
		if err := netlink.LinkSetAlias(link, ownerTag(machineID)); err != nil {
			return err
		}
	} else if attrs.Alias != ownerTag(machineID) {
		return fmt.Errorf("it belongs to %q; run wetdock node leave first", attrs.Alias)
	}
	// Loose, which overrides a strict "all": a peer may still be on the path that this machine has just left.
	// With the mark, the filter finds a load balancer's client even where no other route leads to it.
	if err := errors.Join(rtnetlink.SetSysctl("ipv4/conf/"+attrs.Name+"/rp_filter", "2"),
		rtnetlink.SetSysctl("ipv4/conf/"+attrs.Name+"/src_valid_mark", "1")); err != nil {
		return err
	}
	if attrs.MTU != MTU {
		if err := netlink.LinkSetMTU(link, MTU); err != nil {
			return err
		}
	}
	if mac := vxlanMAC(addrs[0]); link.Type() == "vxlan" && !bytes.Equal(attrs.HardwareAddr, mac) {
		if err := netlink.LinkSetHardwareAddr(link, mac); err != nil {
			return err
		}
	}
	held, err := addresses(link)
	if err != nil {
		return err
	}
	for _, addr := range addrs {
		if slices.ContainsFunc(held, func(a netlink.Addr) bool { return rtnetlink.Addr(a.IP) == addr }) {
			continue
		}
		a := &netlink.Addr{IPNet: netipx.PrefixIPNet(single(addr))}
		if addr == wire.NodeAPI.Addr() {
			a.Scope = unix.RT_SCOPE_HOST // Every machine has it, so it must never be picked as a source.
		}
		if err := netlink.AddrReplace(link, a); err != nil {
			return err
		}
	}
	if attrs.Flags&net.FlagUp == 0 {
		return netlink.LinkSetUp(link)
	}
	return nil
}

func linkHolding(addr netip.Addr) (netlink.Link, error) {
	addrs, err := addresses(nil)
	if err != nil {
		return nil, fmt.Errorf("list addresses: %w", err)
	}
	i := slices.IndexFunc(addrs, func(a netlink.Addr) bool { return rtnetlink.Addr(a.IP) == addr })
	if i < 0 {
		return nil, fmt.Errorf("no link of this local machine holds its address %v", addr)
	}
	return netlink.LinkByIndex(addrs[i].LinkIndex)
}

// deleteLink leaves alone a link that another machine's agent has labelled.
func deleteLink(name, machineID string) error {
	link, err := netlink.LinkByName(name)
	if rtnetlink.IsNoLink(err) {
		return nil
	}
	if err == nil && (link.Attrs().Alias == "" || link.Attrs().Alias == ownerTag(machineID)) {
		err = netlink.LinkDel(link)
	}
	if err != nil {
		return fmt.Errorf("delete the link %s: %w", name, err)
	}
	return nil
}

// addresses lists the addresses of one link, or of all links if link is nil.
func addresses(link netlink.Link) ([]netlink.Addr, error) {
	return rtnetlink.Dump(func() ([]netlink.Addr, error) { return netlink.AddrList(link, netlink.FAMILY_V4) })
}
