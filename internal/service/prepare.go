package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"github.com/vishvananda/netlink"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire"
)

// firstDNSPort is where the search for a free port starts. Routers lead port 53 there.
const firstDNSPort = 15353

// Wanted is the cluster that is about to be made, so that the host is checked for it too.
type Wanted struct {
	Version string
	Nodes   int
}

// Decide works out a service's record from its home and the flags, and checks the host. It changes nothing.
func Decide(ctx context.Context, o Options, wanted Wanted) (r Record, warnings []string, err error) {
	old, err := ReadRecord(o.Home)
	if err != nil {
		return r, nil, err
	}
	if r, err = old.with(o); err != nil {
		return r, nil, err
	}
	if err := gc.CheckHome(o.Home, r.ID); err != nil {
		return r, nil, err
	}
	needs := preflight.Needs{Home: string(o.Home), Nodes: wanted.Nodes > 0}
	if r.ID == "" {
		if r, err = r.born(); err != nil {
			return r, nil, err
		}
		// A service that has data must start even on a crowded host.
		needs.Ranges, needs.DiskBytes = []netip.Prefix{r.Network}, local.Disk
		needs.MemoryBytes = capacity.Demand{Planes: 2, Machines: wanted.Nodes}.Memory() + capacity.MemoryReserve()
	}
	needs.OwnLinks = edge.LinkPrefix(r.ID)
	door, err := sandbox.Sandbox{Dir: o.Home.FrontDoor()}.State()
	if err != nil {
		return r, nil, err
	}
	if !door.Running || old.Listen.Port() != r.Listen.Port() {
		needs.Listen = slices.Compact([]string{r.Listen.String(), r.Loopback()})
	} else if old.Listen != r.Listen {
		// The running front door holds the port, so only the address can be tried.
		needs.Listen = []string{netip.AddrPortFrom(r.Listen.Addr(), 0).String()}
	}
	if warnings, err = preflight.Check(ctx, needs); err != nil {
		return r, warnings, err
	}
	if old.ID != "" && !old.Listen.Addr().IsLoopback() && old.advertised(netip.Addr{}) != r.advertised(netip.Addr{}) {
		warnings = append(warnings, "machines that have already joined keep dialling the front door's old address; if that is gone, they must leave and join again")
	}
	if name := wire.DoorAPI.Name(r.ID, r.Domain); o.Domain != "" && !resolves(ctx, name) {
		warnings = append(warnings, fmt.Sprintf("%s does not resolve here, so kubectl will not find the clusters; point *.%s at the front door", name, r.Domain))
	}
	if r.Version == "" {
		r.Version, _, err = r.Cache().Resolve(ctx, wanted.Version)
		// The first cluster's version spares a second download, but the management API would leave it at once for a newer default.
		if version := defaultVersion(ctx, r.Cache()); upgrade.Compare(version, r.Version) > 0 {
			r.Version = version
		}
	}
	return r, warnings, err
}

// born gives a new service its id, network and DNS port.
func (r Record) born() (Record, error) {
	r.Format, r.ID = recordFormat, randomid.New()
	if !r.Network.IsValid() {
		routed, err := preflight.Routed(edge.LinkPrefix(r.ID))
		if err != nil {
			return r, err
		}
		if r.Network, err = ipam.PickNetwork(routed); err != nil {
			return r, err
		}
	}
	for r.DNSPort = firstDNSPort; r.DNSPort < firstDNSPort+100; r.DNSPort++ {
		if r.DNSPort != r.Listen.Port() && portFree(r.DNSPort) {
			return r, nil
		}
	}
	return r, fmt.Errorf("no port from %d to %d is free for the nodes' DNS; free one", firstDNSPort, r.DNSPort-1)
}

func resolves(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := net.DefaultResolver.LookupHost(ctx, name)
	return err == nil
}

func portFree(port uint16) bool {
	tcp, err := net.ListenTCP("tcp4", &net.TCPAddr{Port: int(port)})
	if err != nil {
		return false
	}
	defer tcp.Close()
	udp, err := net.ListenUDP("udp4", &net.UDPAddr{Port: int(port)})
	return err == nil && udp.Close() == nil
}

// Cache is where this service's programs come from.
func (r Record) Cache() binaries.Cache {
	return binaries.Cache{Dir: binaries.DefaultDir(), Source: r.Source}
}

// Save writes the record before anything that it describes, and closes the home's folders to other users.
// It never lowers the management API's version.
func (r Record) Save(h home.Home) error {
	_ = disk.KeepReserve(h.Host()) // On a full disk, this makes the room to start in. A new home has none.
	// r may come from a backup, or have been read before the running service upgraded its management API.
	if saved, err := ReadRecord(h); err == nil && saved.ID == r.ID && upgrade.Compare(saved.Version, r.Version) >= 0 {
		r.Version, r.UpgradingTo = saved.Version, saved.UpgradingTo
	}
	if err := atomicfile.WriteJSON(h.Record(), r); err != nil {
		return err
	}
	var err error
	for _, dir := range []string{h.Host(), h.Logs(), h.Planes(), h.Routers(), h.Machines(), h.Images()} {
		err = errors.Join(err, os.MkdirAll(dir, 0o700))
	}
	return err
}

// mainAddress is an address of the link that holds the default route, or else of any link that is not wetdock's.
func mainAddress(network netip.Prefix) (found netip.Addr) {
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
