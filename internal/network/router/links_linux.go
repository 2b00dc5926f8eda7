package router

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

const hostNetNS = "/proc/thread-self/ns/net"

var defaultRoute = netip.PrefixFrom(netip.IPv4Unspecified(), 0)

// createMu lets only one caller at a time decide that a link is missing, and create it.
var createMu sync.Mutex

// namespace is an open network namespace. It stays the same one even if the process that named it exits.
type namespace struct {
	*netlink.Handle
	file *os.File
}

func openHost() (*namespace, error) {
	file, err := os.Open(hostNetNS)
	if err != nil {
		return nil, err
	}
	return attach(file, netns.None())
}

// openNamespace refuses the host's own namespace, which a stale process id may well name.
func openNamespace(path string) (*namespace, error) {
	host, err := os.Stat(hostNetNS)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || os.SameFile(host, info) {
		file.Close()
		return nil, errors.Join(err, fmt.Errorf("%s is not a network namespace apart from the host's", path))
	}
	return attach(file, netns.NsHandle(file.Fd()))
}

func attach(file *os.File, at netns.NsHandle) (*namespace, error) {
	handle, err := netlink.NewHandleAt(at, unix.NETLINK_ROUTE)
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("enter %s: %w", file.Name(), err)
	}
	return &namespace{handle, file}, nil
}

func (n *namespace) close() {
	n.Close()
	n.file.Close()
}

func (n *namespace) fd() int      { return int(n.file.Fd()) }
func (n *namespace) path() string { return fmt.Sprintf("/proc/self/fd/%d", n.fd()) }

// find returns nil if there is no such link.
func (n *namespace) find(name string) (netlink.Link, error) {
	link, err := n.LinkByName(name)
	if rtnetlink.IsNoLink(err) {
		return nil, nil
	}
	return link, err
}

func (n *namespace) remove(name string) error {
	link, err := n.find(name)
	if link == nil {
		return err
	}
	if link.Type() != "veth" {
		return fmt.Errorf("the link %s is a %s that wetdock did not create; remove or rename it", name, link.Type())
	}
	if err := n.LinkDel(link); err != nil && !errors.Is(err, unix.ENODEV) {
		return fmt.Errorf("remove the link %s: %w", name, err)
	}
	return nil
}

func (n *namespace) ensureBridge(name string, mac net.HardwareAddr) (netlink.Link, error) {
	createMu.Lock()
	defer createMu.Unlock()
	if link, err := n.find(name); link != nil || err != nil {
		return link, err
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr = name, mac
	if err := n.LinkAdd(&netlink.Bridge{LinkAttrs: attrs}); err != nil {
		return nil, err
	}
	return n.LinkByName(name)
}

// vethEnd is one end of a veth pair.
type vethEnd struct {
	*namespace
	name string
	mac  net.HardwareAddr
}

// ensurePair keeps a and b only if they are each other's peers. A namespace can outlive its
// processes, so a link of the right name may still lead to an earlier router or machine.
func ensurePair(a, b vethEnd) (linkA, linkB netlink.Link, err error) {
	createMu.Lock()
	defer createMu.Unlock()
	if linkA, err = a.find(a.name); err != nil {
		return nil, nil, err
	}
	if linkB, err = b.find(b.name); err != nil {
		return nil, nil, err
	}
	if linkA != nil && linkB != nil && linkA.Attrs().ParentIndex == linkB.Attrs().Index {
		if id, err := a.GetNetNsIdByFd(b.fd()); err != nil || id == linkA.Attrs().NetNsID {
			return linkA, linkB, err
		}
	}
	if err := errors.Join(a.remove(a.name), b.remove(b.name)); err != nil {
		return nil, nil, err
	}
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.HardwareAddr = a.name, a.mac
	pair := netlink.NewVeth(attrs)
	pair.PeerName = b.name
	pair.PeerHardwareAddr = b.mac
	pair.PeerNamespace = netlink.NsFd(b.fd())
	if err := a.LinkAdd(pair); err != nil {
		return nil, nil, fmt.Errorf("create the link %s: %w", b.name, err)
	}
	if linkA, err = a.LinkByName(a.name); err != nil {
		return nil, nil, err
	}
	linkB, err = b.LinkByName(b.name)
	return linkA, linkB, err
}

func (n *namespace) setUp(link netlink.Link) error {
	if link.Attrs().Flags&net.FlagUp != 0 {
		return nil
	}
	return n.LinkSetUp(link)
}

// awaitRunning returns once links carry packets. The kernel handles a new carrier in the background, and until then
// drops all packets on the link and keeps its bridge port disabled. A lost ARP request or SYN is resent only after a
// second.
func (n *namespace) awaitRunning(ctx context.Context, links ...netlink.Link) error {
	const running = unix.IFF_LOWER_UP | unix.IFF_RUNNING
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	for len(links) > 0 {
		// Since Linux 6.8, asking for one link also makes the kernel act at once.
		now, err := n.LinkByIndex(links[0].Attrs().Index)
		if err != nil {
			return err
		}
		if now.Attrs().RawFlags&running == running {
			links = links[1:]
			continue
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for the link %s to come up: %w", now.Attrs().Name, ctx.Err())
		case <-time.After(time.Millisecond):
		}
	}
	return nil
}

func (n *namespace) setLoopbackUp() error {
	lo, err := n.LinkByName("lo")
	if err != nil {
		return err
	}
	return n.setUp(lo)
}

// addAddress does not replace the address, which would wake every program that watches the host's addresses.
func (n *namespace) addAddress(link netlink.Link, address netip.Prefix) error {
	if err := n.AddrAdd(link, &netlink.Addr{IPNet: netipx.PrefixIPNet(address)}); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("give %s the address %s: %w", link.Attrs().Name, address, err)
	}
	return nil
}

// ensureRoute relies on the kernel to treat replacing a route with an equal one as no change. source may be zero.
func (n *namespace) ensureRoute(link netlink.Link, to netip.Prefix, via, source netip.Addr) error {
	err := n.RouteReplace(&netlink.Route{
		LinkIndex: link.Attrs().Index, Dst: netipx.PrefixIPNet(to), Gw: via.AsSlice(), Src: source.AsSlice(), Flags: int(netlink.FLAG_ONLINK),
	})
	if err != nil {
		return fmt.Errorf("route %s via %s: %w", to, via, err)
	}
	return nil
}

func (n *namespace) ensureNeighbour(link netlink.Link, address netip.Addr, mac net.HardwareAddr) error {
	return n.NeighSet(&netlink.Neigh{LinkIndex: link.Attrs().Index, State: netlink.NUD_PERMANENT, IP: address.AsSlice(), HardwareAddr: mac})
}

// Kinds of MAC address.
const (
	ownMAC    = 0x77 // of the link that holds the address
	portMAC   = 0x78 // of the link that faces the address
	uplinkMAC = 0x79
)

// mac is derived from the address, so that neighbours' caches stay valid when a link is recreated. udev also leaves a
// link alone whose MAC address was given.
func mac(kind byte, address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, kind}, address.AsSlice()...)
}
