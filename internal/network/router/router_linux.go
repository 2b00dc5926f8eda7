// Package router sets up one cluster's network namespace on the host: its link to the host, its local
// machines' bridge and its isolation rules. The host is the network namespace of the calling thread.
//
// Every call may be repeated. It repairs what is missing, and changes nothing that is right.
package router

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/vishvananda/netlink"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// Names of links in the router and in a machine.
const (
	Uplink      = "uplink"   // to the host
	Bridge      = "machines" // to local machines
	Relay       = "relay"    // to joined machines; the router's data plane creates it
	machineLink = "eth0"
)

// Router describes one cluster's router.
type Router struct {
	ServiceID, ClusterID string
	NetNS                string // such as /proc/PID/ns/net
	Network, Block       netip.Prefix
	DNSPort              uint16 // where the host answers DNS; machines ask on port 53
}

// Ensure isolates the router, and then links it to the host.
func (r Router) Ensure(ctx context.Context) error {
	if err := r.check(); err != nil {
		return err
	}
	host, err := openHost()
	if err != nil {
		return err
	}
	defer host.close()
	router, err := openNamespace(r.NetNS)
	if err != nil {
		return err
	}
	defer router.close()

	err = netns.Do(router.path(), func() error {
		if err := r.isolationTable().Ensure(ctx); err != nil {
			return err
		}
		return applySysctls(routerSysctls)
	})
	if err != nil {
		return fmt.Errorf("set up the router's isolation: %w", err)
	}
	if _, err := r.ensureBridge(router); err != nil {
		return fmt.Errorf("set up the router's bridge: %w", err)
	}
	if err := r.ensureUplink(ctx, router, host); err != nil {
		return fmt.Errorf("link the router to the host: %w", err)
	}
	return nil
}

// Plug gives a local machine its eth0, with address and a default route through the router, ready for the first packet.
// If either namespace was recreated, so is eth0, and routes that others put on it are lost.
func (r Router) Plug(ctx context.Context, machineNetNS string, address netip.Addr) error {
	if err := errors.Join(ctx.Err(), r.check()); err != nil {
		return err
	}
	gateway := ipam.RouterAddress(r.Block)
	if !r.Block.Contains(address) || address.Compare(gateway) <= 0 {
		return fmt.Errorf("%s is not a machine address in the block %s", address, r.Block)
	}
	router, err := openNamespace(r.NetNS)
	if err != nil {
		return err
	}
	defer router.close()
	machine, err := openNamespace(machineNetNS)
	if err != nil {
		return err
	}
	defer machine.close()

	bridge, err := r.ensureBridge(router)
	if err != nil {
		return fmt.Errorf("set up the router's bridge: %w", err)
	}
	port, eth0, err := ensurePair(
		vethEnd{router, fmt.Sprintf("m%x", address.AsSlice()), mac(portMAC, address)},
		vethEnd{machine, machineLink, mac(ownMAC, address)})
	if err == nil && port.Attrs().MasterIndex != bridge.Attrs().Index {
		err = router.LinkSetMaster(port, bridge)
	}
	if err == nil {
		err = errors.Join(router.setUp(port), machine.setLoopbackUp(), machine.setUp(eth0),
			machine.addAddress(eth0, rtnetlink.Single(address)), machine.ensureRoute(eth0, defaultRoute, gateway, netip.Addr{}))
	}
	if err == nil {
		err = errors.Join(machine.awaitRunning(ctx, eth0), router.awaitRunning(ctx, port, bridge))
	}
	if err != nil {
		return fmt.Errorf("plug %s into its router: %w", address, err)
	}
	return nil
}

func (r Router) ensureBridge(router *namespace) (netlink.Link, error) {
	address := ipam.RouterAddress(r.Block)
	bridge, err := router.ensureBridge(Bridge, mac(ownMAC, address))
	if err != nil {
		return nil, err
	}
	return bridge, errors.Join(router.setLoopbackUp(), router.setUp(bridge),
		router.addAddress(bridge, netip.PrefixFrom(address, r.Block.Bits())))
}

func (r Router) ensureUplink(ctx context.Context, router, host *namespace) error {
	own, hostAddress := ipam.RouterAddress(r.Block), ipam.HostAddress(r.Network)
	inner := vethEnd{router, Uplink, mac(uplinkMAC, own)}
	outer := vethEnd{host, edge.LinkName(r.ServiceID, r.Block), mac(portMAC, own)}
	uplink, hostEnd, err := ensurePair(inner, outer)
	if err != nil {
		return err
	}
	if alias := fmt.Sprintf("wetdock service %s cluster %s", r.ServiceID, r.ClusterID); hostEnd.Attrs().Alias != alias {
		if err := host.LinkSetAlias(hostEnd, alias); err != nil {
			return err
		}
	}
	// The two ends share no subnet, so a host with arp_ignore=2 would not answer ARP. Fixed neighbours need none.
	err = errors.Join(
		applySysctls(hostEndSysctls(outer.name)),
		host.setUp(hostEnd),
		router.setUp(uplink),
		host.addAddress(hostEnd, rtnetlink.Single(hostAddress)),
		router.addAddress(uplink, rtnetlink.Single(own)),
		host.ensureNeighbour(hostEnd, own, inner.mac),
		router.ensureNeighbour(uplink, hostAddress, outer.mac),
		host.ensureRoute(hostEnd, r.Block, own, hostAddress),
		router.ensureRoute(uplink, defaultRoute, hostAddress, own),
	)
	if err != nil {
		return err
	}
	return errors.Join(host.awaitRunning(ctx, hostEnd), router.awaitRunning(ctx, uplink))
}

func (r Router) check() error {
	if !randomid.Valid(r.ServiceID) || !randomid.Valid(r.ClusterID) {
		return fmt.Errorf("a router needs its service's and its cluster's id, not %q and %q", r.ServiceID, r.ClusterID)
	}
	if err := ipam.CheckNetwork(r.Network); err != nil {
		return err
	}
	if r.Block != r.Block.Masked() || !r.Network.Contains(r.Block.Addr()) || r.Block.Contains(ipam.HostAddress(r.Network)) {
		return fmt.Errorf("%s is not a cluster block in the network %s", r.Block, r.Network)
	}
	if r.DNSPort == 0 {
		return errors.New("a router needs the host's DNS port")
	}
	return nil
}

// Unlink cuts a router off at once. Left to itself, the kernel removes a dead namespace's links some time later.
func Unlink(serviceID string, block netip.Prefix) error {
	host, err := openHost()
	if err != nil {
		return err
	}
	defer host.close()
	if err := host.remove(edge.LinkName(serviceID, block)); err != nil {
		return err
	}
	// Late answers to the block's connections must not reach its next owner.
	return rtnetlink.DeleteConntrackFlows(func(flow *netlink.ConntrackFlow) bool { return block.Contains(rtnetlink.Addr(flow.Forward.SrcIP)) })
}

// UnlinkAll cuts off every router of a service.
func UnlinkAll(serviceID string) error {
	if !randomid.Valid(serviceID) {
		return fmt.Errorf("%q is not a service id", serviceID)
	}
	host, err := openHost()
	if err != nil {
		return err
	}
	defer host.close()
	links, err := rtnetlink.Dump(host.LinkList)
	for _, l := range links {
		if name := l.Attrs().Name; strings.HasPrefix(name, edge.LinkPrefix(serviceID)) && !edge.IsSink(serviceID, name) {
			err = errors.Join(err, host.remove(name))
		}
	}
	return err
}
