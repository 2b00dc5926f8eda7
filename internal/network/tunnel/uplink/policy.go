//go:build linux

package uplink

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/wetdock/wetdock/internal/network/ipam"
)

// Policy holds the machine's wetdock address and the cluster's ranges.
type Policy struct {
	Address                           netip.Addr
	NodeRange, PodRange, ServiceRange netip.Prefix
}

// metadata holds the addresses at which clouds hand a machine its credentials: the IPv4 ones, and the IPv6 ones, which
// pods cannot reach.
var metadata = append([]netip.Prefix{
	netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle
	netip.MustParsePrefix("fd00:ec2::/32"),          // Amazon
	netip.MustParsePrefix("fd20:ce::254/128"),       // Google
}, ipam.Metadata...)

var (
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	nat64       = netip.MustParsePrefix("64:ff9b::/96")
)

// check refuses an address that the control plane must not reach through this machine.
func (p Policy) check(addr netip.Addr) error {
	plain := addr.WithZone("").Unmap()
	if nat64.Contains(plain) {
		plain = netip.AddrFrom4([4]byte(plain.AsSlice()[12:]))
	}
	var what string
	switch {
	case plain.IsLoopback():
		what = "a loopback"
	case plain.IsLinkLocalUnicast():
		what = "a link-local"
	case !plain.IsGlobalUnicast() || thisNetwork.Contains(plain):
		what = "an unspecified, multicast or broadcast"
	case plain == p.Address || p.NodeRange.Contains(plain) || p.PodRange.Contains(plain) || p.ServiceRange.Contains(plain):
		return nil
	case slices.ContainsFunc(metadata, func(m netip.Prefix) bool { return m.Contains(plain) }):
		what = "a cloud's metadata"
	default:
		return nil
	}
	return fmt.Errorf("%s is %s address, which the control plane may not reach; use a Service, or an address that a pod could reach", addr, what)
}
