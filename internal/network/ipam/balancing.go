package ipam

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
)

// LargestPool bounds a pool, and so the search for a free address.
const LargestPool = 1 << 16

// Balancing is the last quarter of a service's network, which holds no cluster's block.
type Balancing struct {
	All netip.Prefix
	// Host is the address from which the host itself reaches load balancers.
	Host netip.Addr
	// Pools is External and Internal together: the ranges of the built-in pools.
	Pools, External, Internal netip.Prefix
	// Virtual holds the virtual services.
	Virtual netip.Prefix
}

// BalancingOf divides a network that CheckNetwork accepts.
func BalancingOf(network netip.Prefix) Balancing {
	all := subnet(network, network.Bits()+2, 3)
	pools := subnet(all, all.Bits()+2, 1)
	return Balancing{
		All: all, Host: Nth(all, 1), Virtual: subnet(all, all.Bits()+1, 1),
		Pools: pools, External: subnet(pools, pools.Bits()+1, 0), Internal: subnet(pools, pools.Bits()+1, 1),
	}
}

// ParseRange reads a pool's range: one address, a network, or FIRST-LAST.
func ParseRange(text string) (r netipx.IPRange, err error) {
	plain := strings.Join(strings.Fields(text), "")
	switch {
	case strings.Contains(plain, "/"):
		var p netip.Prefix
		if p, err = netip.ParsePrefix(plain); err == nil && p != p.Masked() {
			return r, fmt.Errorf("the range %s does not start at its first address; write %s, or %s for that one address", p, p.Masked(), p.Addr())
		}
		r = netipx.RangeOfPrefix(p)
	case strings.Contains(plain, "-"):
		r, err = netipx.ParseIPRange(plain)
	default:
		r, err = netipx.ParseIPRange(plain + "-" + plain)
	}
	switch {
	case err != nil:
		return r, fmt.Errorf("%.60q is not a range; write it like 192.0.2.16/28, 192.0.2.10-192.0.2.20 or 192.0.2.7", text)
	case !r.From().Is4():
		return r, fmt.Errorf("the range %s is not IPv4, and load balancers are IPv4 only", plain)
	case Size(r) > LargestPool:
		return r, fmt.Errorf("the range %s has %d addresses, and a pool at most %d; give a part of it", plain, Size(r), LargestPool)
	case slices.ContainsFunc(slices.Concat(unusable, Metadata, []netip.Prefix{nodeAPI}), func(p netip.Prefix) bool {
		return netipx.RangeOfPrefix(p).Overlaps(r)
	}):
		return r, fmt.Errorf("the range %s holds loopback, link-local, multicast or reserved addresses; give another", plain)
	}
	return r, nil
}

// Size counts the addresses of an IPv4 range.
func Size(r netipx.IPRange) int64 {
	return int64(binary.BigEndian.Uint32(r.To().AsSlice())) - int64(binary.BigEndian.Uint32(r.From().AsSlice())) + 1
}

// FormatRange formats a range as briefly as possible.
func FormatRange(r netipx.IPRange) string {
	if r.From() == r.To() {
		return r.From().String()
	}
	if p, ok := r.Prefix(); ok {
		return p.String()
	}
	return r.String()
}
