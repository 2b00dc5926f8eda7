package podnet

import (
	"net/netip"
	"slices"

	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire"
)

// ciliumBits of a packet's mark hold a value of Cilium's. They include nft.FilterBit, and Cilium leaves no other bit free.
const ciliumBits = 0xf00

var ipv6LinkLocal = netip.MustParsePrefix("fe80::/10")

// failsafe blocks what the machine's table guards. own are the machine's addresses.
func (c Config) failsafe(own []netip.Addr) nft.Failsafe {
	nodes, pods := nft.Selector{From: c.NodeRange}, nft.Selector{From: c.ClusterPodRange}
	proxied := c.proxiedForNeighbours(own)
	f := nft.Failsafe{Bit: nft.FilterBit, Input: slices.Clone(proxied), Forward: []nft.Selector{nodes}}
	if c.direct() {
		f.Input = append(f.Input, nft.Selector{Protocol: unix.IPPROTO_UDP, Port: vxlanPort})
	}
	if !c.CNI { // The user's plugin decides which packets reach pods.
		f.Shared = ciliumBits
		f.Forward = append(f.Forward, proxied...)
		for _, metadata := range ipam.Metadata {
			toMetadata := nft.Selector{From: c.ClusterPodRange, To: metadata}
			f.Input, f.Forward = append(f.Input, toMetadata), append(f.Forward, toMetadata)
		}
		return f
	}
	// The cluster's own packets come first, so that they pass few rules.
	f.Input = slices.Concat([]nft.Selector{nodes, pods, {To: single(c.Address)}, {To: single(wire.NodeAPI.Addr())}}, f.Input,
		[]nft.Selector{{To: ipv6LinkLocal, Protocol: unix.IPPROTO_TCP}, {To: ipv6LinkLocal, Protocol: unix.IPPROTO_UDP}})
	f.Forward = slices.Concat(f.Forward, []nft.Selector{pods, {To: c.ClusterPodRange}}, proxied)
	f.Exempt = []nft.Selector{{To: ipv6LinkLocal, Protocol: unix.IPPROTO_UDP, Port: 546}} // DHCPv6
	return f
}

// proxiedForNeighbours selects what kube-proxy would serve if it had its rules back first: node ports, and load
// balancers' addresses. A pool may hold one of the machine's own, which must stay reachable.
func (c Config) proxiedForNeighbours(own []netip.Addr) (all []nft.Selector) {
	for _, protocol := range []uint8{unix.IPPROTO_TCP, unix.IPPROTO_UDP, unix.IPPROTO_SCTP} {
		all = append(all, nft.Selector{Protocol: protocol, Port: firstNodePort, LastPort: lastNodePort})
	}
	var builder netipx.IPSetBuilder
	for _, r := range c.Internal.Ranges {
		builder.AddRange(r)
	}
	for _, addr := range own {
		builder.Remove(addr)
	}
	pools, _ := builder.IPSet() // It leaves out what is invalid.
	for _, p := range pools.Prefixes() {
		all = append(all, nft.Selector{To: p})
	}
	return all
}

func ownAddresses() ([]netip.Addr, error) {
	addrs, err := addresses(nil)
	own := make([]netip.Addr, len(addrs))
	for i, a := range addrs {
		own[i] = rtnetlink.Addr(a.IP)
	}
	return own, err
}
