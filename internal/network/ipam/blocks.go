package ipam

import (
	"fmt"
	"net/netip"
	"slices"
)

const (
	blockBits    = 22
	podsBits     = 24
	firstMachine = 2 // after the block's own address and the router's
)

// HostAddress is the address that the host has on each router's link.
func HostAddress(network netip.Prefix) netip.Addr { return Nth(network, 1) }

// RouterAddress is the wetdock address of a cluster's router.
func RouterAddress(block netip.Prefix) netip.Addr { return Nth(block, 1) }

// BlockOf returns the block that holds a router's or a machine's address.
func BlockOf(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, blockBits).Masked() }

// NextBlock returns the lowest free range for one cluster's wetdock addresses. The first block holds the host's address,
// and the last quarter is for load balancers.
func NextBlock(network netip.Prefix, used []netip.Prefix) (netip.Prefix, error) {
	count := subnetCount(network, blockBits) * 3 / 4
	for i := 1; i < count; i++ {
		if block := subnet(network, blockBits, i); !slices.ContainsFunc(used, block.Overlaps) {
			return block, nil
		}
	}
	return netip.Prefix{}, fmt.Errorf("the service's network %s is full with %d clusters; delete one, or use a service with a larger --network",
		network, max(count-1, 0))
}

// NextMachine returns the lowest free wetdock address in block, and the part of podRange that goes with it. One follows
// from the other, so a cluster only needs to track the used addresses.
func NextMachine(block, podRange netip.Prefix, used []netip.Addr) (netip.Addr, netip.Prefix, error) {
	taken := make(map[netip.Addr]bool, len(used))
	for _, a := range used {
		taken[a] = true
	}
	addresses := max(subnetCount(block, 32)-firstMachine-1, 0) // the last is the broadcast address
	podRanges := subnetCount(podRange, podsBits)
	for i := range min(addresses, podRanges) {
		if a := Nth(block, firstMachine+i); !taken[a] {
			return a, subnet(podRange, podsBits, i), nil
		}
	}
	if podRanges < addresses {
		return netip.Addr{}, netip.Prefix{}, fmt.Errorf(
			"the pod range %s is full: it has a /%d for each of %d machines; remove a machine, or create a cluster with a larger pod range",
			podRange, podsBits, podRanges)
	}
	return netip.Addr{}, netip.Prefix{}, fmt.Errorf("the cluster's block %s is full with %d machines; remove one", block, addresses)
}
