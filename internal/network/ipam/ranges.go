// Package ipam picks address ranges and the addresses in them. It keeps no state: callers pass in what is in use.
package ipam

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/wetdock/wetdock/internal/wire"
)

const (
	largestNetworkBits  = 10 // routers' link names can distinguish 4096 blocks
	defaultNetworkBits  = 13
	smallestNetworkBits = 19 // the host's block, five clusters' and the load balancers' quarter
	smallestPickedBits  = 19
)

var (
	defaultPods     = netip.MustParsePrefix("10.244.0.0/16")
	defaultServices = netip.MustParsePrefix("10.96.0.0/16")
	nodeAPI         = netip.PrefixFrom(wire.NodeAPI.Addr(), 32)

	// Ranges that users are likely to ask for, or that other tools take by default.
	commonRanges = prefixes("10.244.0.0/16", "10.96.0.0/12", "10.42.0.0/15", "10.88.0.0/15", "172.17.0.0/16", "172.18.0.0/15")

	// Where to look, best first. The low end of 10/8 and 192.168/16 are where offices and clouds usually are.
	networkPools = prefixes("10.208.0.0/12", "10.192.0.0/12", "10.224.0.0/12", "10.160.0.0/11",
		"172.24.0.0/13", "100.72.0.0/13", "100.80.0.0/12", "198.18.0.0/15")
	podPools     = prefixes("10.244.0.0/14", "10.248.0.0/13", "172.20.0.0/14", "100.112.0.0/13", "198.18.0.0/16")
	servicePools = prefixes("10.96.0.0/12", "172.20.0.0/14", "100.120.0.0/13", "198.19.0.0/16")

	unusable = prefixes("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3")
)

// PickNetwork finds a range for the service's network that overlaps nothing taken.
func PickNetwork(taken []netip.Prefix) (netip.Prefix, error) {
	avoid := slices.Concat(taken, commonRanges)
	if network, ok := largestFree(networkPools, defaultNetworkBits, smallestPickedBits, avoid); ok {
		return network, nil
	}
	return netip.Prefix{}, errors.New("this host routes every range that wetdock would pick for its network; name a free one with --network")
}

// CheckNetwork returns an error if a range cannot be the service's network.
func CheckNetwork(network netip.Prefix) error {
	switch {
	case !network.IsValid() || !network.Addr().Is4():
		return fmt.Errorf("network %s is not an IPv4 range; give one such as 10.208.0.0/13", network)
	case network != network.Masked():
		return fmt.Errorf("network %s does not start at its first address; write %s", network, network.Masked())
	case network.Bits() < largestNetworkBits || network.Bits() > smallestNetworkBits:
		return fmt.Errorf("network %s has the wrong size; give one from /%d to /%d", network, largestNetworkBits, smallestNetworkBits)
	case network.Overlaps(nodeAPI):
		return fmt.Errorf("network %s holds %s, where nodes find their API server; give another range", network, nodeAPI.Addr())
	case slices.ContainsFunc(unusable, network.Overlaps):
		return fmt.Errorf("network %s holds loopback, link-local, multicast or reserved addresses; give a private range", network)
	}
	return nil
}

// PickRanges finds a cluster's pod and Service ranges: the customary ones, unless they overlap something taken.
func PickRanges(taken []netip.Prefix) (pods, services netip.Prefix, err error) {
	pods, ok := largestFree(podPools, defaultPods.Bits(), smallestPickedBits, taken)
	if !ok {
		return netip.Prefix{}, netip.Prefix{}, errors.New("every range that wetdock would pick for pods is in use; name a pod range in the Cluster")
	}
	services, ok = largestFree(servicePools, defaultServices.Bits(), smallestPickedBits, slices.Concat(taken, []netip.Prefix{pods}))
	if !ok {
		return netip.Prefix{}, netip.Prefix{}, errors.New("every range that wetdock would pick for Services is in use; name a Service range in the Cluster")
	}
	return pods, services, nil
}

// Nth is the address n places after the first of the IPv4 range p, or the zero address if p does not hold it.
func Nth(p netip.Prefix, n int) netip.Addr {
	if !p.IsValid() || !p.Addr().Is4() || n < 0 || uint64(n) >= 1<<(32-p.Bits()) {
		return netip.Addr{}
	}
	b := p.Masked().Addr().As4()
	binary.BigEndian.PutUint32(b[:], binary.BigEndian.Uint32(b[:])+uint32(n))
	return netip.AddrFrom4(b)
}

// largestFree finds the largest free range. Size matters more than the order of the pools.
func largestFree(pools []netip.Prefix, fromBits, toBits int, taken []netip.Prefix) (netip.Prefix, bool) {
	for bits := fromBits; bits <= toBits; bits++ {
		for _, pool := range pools {
			for i := range subnetCount(pool, bits) {
				if p := subnet(pool, bits, i); !p.Overlaps(nodeAPI) && !slices.ContainsFunc(taken, p.Overlaps) {
					return p, true
				}
			}
		}
	}
	return netip.Prefix{}, false
}

// subnetCount counts the ranges of the given length that p holds.
func subnetCount(p netip.Prefix, bits int) int {
	if !p.IsValid() || !p.Addr().Is4() || bits < p.Bits() {
		return 0
	}
	return 1 << (bits - p.Bits())
}

func subnet(p netip.Prefix, bits, i int) netip.Prefix {
	return netip.PrefixFrom(Nth(p, i<<(32-bits)), bits)
}

func prefixes(texts ...string) []netip.Prefix {
	ps := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		ps[i] = netip.MustParsePrefix(text)
	}
	return ps
}
