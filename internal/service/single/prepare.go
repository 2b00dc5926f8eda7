package single

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire"
)

// Wanted is the cluster that is about to be created, so that the host is checked for it too.
type Wanted struct {
	Version string
	Nodes   int
}

// Prepare derives a service's settings from its home and the flags, and checks the host. It changes nothing.
func Prepare(ctx context.Context, o settings.Options, wanted Wanted) (set settings.Settings, warnings []string, err error) {
	old, err := settings.Read(o.Home)
	if err != nil {
		return set, nil, err
	}
	set, err = old.With(o)
	if err != nil {
		return set, nil, err
	}
	if err := gc.CheckHome(o.Home, set.ID); err != nil {
		return set, nil, err
	}
	needs := preflight.Needs{Home: string(o.Home), Nodes: wanted.Nodes > 0}
	if set.ID == "" {
		set, err = withNewIdentity(set)
		if err != nil {
			return set, nil, err
		}
		// A service that has data must start even on a crowded host.
		needs.Ranges = []netip.Prefix{set.Network}
		needs.DiskBytes = local.MinFreeDisk
		needs.MemoryBytes = capacity.Demand{Planes: 2, Machines: wanted.Nodes}.Memory() + capacity.MemoryReserve()
	}
	needs.OwnLinks = edge.LinkPrefix(set.ID)
	door, err := sandbox.Sandbox{Dir: o.Home.FrontDoor()}.State()
	if err != nil {
		return set, nil, err
	}
	if !door.Running || old.Listen.Port() != set.Listen.Port() {
		needs.Listen = slices.Compact([]string{set.Listen.String(), set.Loopback()})
	} else if old.Listen != set.Listen {
		// The running front door holds the port, so only the address can be tried.
		needs.Listen = []string{netip.AddrPortFrom(set.Listen.Addr(), 0).String()}
	}
	warnings, err = preflight.Check(ctx, needs)
	if err != nil {
		return set, warnings, err
	}
	if old.ID != "" && !old.Listen.Addr().IsLoopback() && old.Advertised(netip.Addr{}) != set.Advertised(netip.Addr{}) {
		warnings = append(warnings,
			"machines that have already joined keep dialling the front door's old address; if that is gone, they must leave and join again")
	}
	if name := wire.DoorAPI.Name(set.ID, set.Domain); o.Domain != "" && !resolves(ctx, name) {
		warnings = append(warnings,
			fmt.Sprintf("%s does not resolve here, so kubectl will not find the clusters; point *.%s at the front door", name, set.Domain))
	}
	if set.Version == "" {
		set.Version, _, err = set.Cache().Resolve(ctx, wanted.Version)
		// The first cluster's version spares a second download, but the management API would leave it at once for a newer default.
		if version := defaultVersion(ctx, set.Cache()); upgrade.Compare(version, set.Version) > 0 {
			set.Version = version
		}
	}
	return set, warnings, err
}

// withNewIdentity gives a new service its id, network and DNS port.
func withNewIdentity(set settings.Settings) (settings.Settings, error) {
	set.Format = settings.Format
	set.ID = randomid.New()
	if !set.Network.IsValid() {
		routed, err := preflight.Routed(edge.LinkPrefix(set.ID))
		if err != nil {
			return set, err
		}
		set.Network, err = ipam.PickNetwork(routed)
		if err != nil {
			return set, err
		}
	}
	for set.DNSPort = settings.FirstDNSPort; set.DNSPort < settings.FirstDNSPort+100; set.DNSPort++ {
		if set.DNSPort != set.Listen.Port() && portFree(set.DNSPort) {
			return set, nil
		}
	}
	return set, fmt.Errorf("no port from %d to %d is free for the nodes' DNS; free one", settings.FirstDNSPort, set.DNSPort-1)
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
