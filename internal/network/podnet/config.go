// Package podnet connects a machine and its pods to the other machines of its cluster.
//
// Each peer is reached by a route, by VXLAN or by the gateway's relay: the first of these that probing verifies.
// Links and routes outlive the process; only the relay needs it to run.
package podnet

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const (
	relayLink = "wetdock-relay"
	vxlanLink = "wetdock-vxlan"
	// podLinks matches the names that the ptp plugin gives the machine's end of a pod's link.
	podLinks = "veth*"

	// Not VXLAN's usual ports, which Docker and the network plugins use.
	vxlanPort = 8479
	probePort = 8480

	// MTU is the size of the largest packet on any path, and so of one that is sent to the relay.
	MTU           = 1500
	vxlanOverhead = 50

	// maxEndpoints bounds the real addresses that a machine reports, and those tried for a peer.
	maxEndpoints = 8
)

// Config is a machine's place in its cluster. Only RelayOnly, Internal and Peers may change while the machine belongs to the cluster.
type Config struct {
	MachineID string
	Address   netip.Addr
	PodRange  netip.Prefix

	NodeRange, ClusterPodRange, ServiceRange netip.Prefix

	// Local is set on a local machine: a link that it shares with the other local machines holds Address already.
	Local bool
	// CNI is false where the user brings a network plugin. Only wetdock addresses are connected then.
	CNI bool
	// RelayOnly sends all that leaves a host through the relay, which is encrypted.
	RelayOnly bool
	Internal  agentapi.Internal

	Peers []Peer
}

// Peer is another machine of the cluster.
type Peer struct {
	ID, Name string
	Address  netip.Addr
	PodRange netip.Prefix
	Local    bool
	// Endpoints are the real addresses that the peer claims. They are only places to probe.
	Endpoints []netip.Addr
}

// Path is how packets travel to a peer.
type Path string

// The paths, best first.
const (
	PathRoute Path = "route"
	PathVXLAN Path = "vxlan"
	PathRelay Path = "relay"
)

// direct reports whether the machine may use its real addresses to reach peers.
func (c Config) direct() bool { return !c.Local && !c.RelayOnly }

func (c Config) ranges() []netip.Prefix {
	return []netip.Prefix{c.NodeRange, c.ClusterPodRange, c.ServiceRange}
}

// canTransport reports whether addr can be a machine's real address. One inside the cluster would make a loop.
func (c Config) canTransport(addr netip.Addr) bool {
	return addr.Is4() && addr.IsGlobalUnicast() && addr != wire.NodeAPI.Addr() && !c.inCluster(addr)
}

// inCluster reports whether addr is in one of the cluster's ranges.
func (c Config) inCluster(addr netip.Addr) bool {
	return c.NodeRange.Contains(addr) || c.ClusterPodRange.Contains(addr) || c.ServiceRange.Contains(addr)
}

func (c Config) router() netip.Addr { return ipam.RouterAddress(c.NodeRange) }

// normalized checks c, and returns a copy that holds only the peers, ranges and endpoints to act on.
func (c Config) normalized() (Config, error) {
	if err := c.check(); err != nil {
		return Config{}, err
	}
	claimed := c.Peers
	c.Peers = nil
	owners := map[netip.Addr]string{c.Address: "this machine"}
	for _, p := range claimed {
		if p.ID == c.MachineID || !p.Address.IsValid() {
			continue
		}
		if !c.CNI {
			p.PodRange = netip.Prefix{}
		}
		if err := c.checkPeer(p, owners); err != nil {
			return Config{}, fmt.Errorf("machine %q: %w", p.Name, err)
		}
		p.Endpoints = c.endpointsToTry(p)
		c.Peers = append(c.Peers, p)
	}
	return c, nil
}

func (c Config) check() error {
	if !randomid.Valid(c.MachineID) {
		return fmt.Errorf("%q is not a machine's id", c.MachineID)
	}
	ranges := c.ranges()
	for i, r := range ranges {
		if !r.Addr().Is4() || r != r.Masked() {
			return fmt.Errorf("the cluster's range %v is not an IPv4 network", r)
		}
		if j := slices.IndexFunc(ranges[:i], r.Overlaps); j >= 0 {
			return fmt.Errorf("the cluster's ranges %v and %v overlap", ranges[j], r)
		}
	}
	if !c.NodeRange.Contains(c.Address) {
		return fmt.Errorf("the machine's address %v is outside %v", c.Address, c.NodeRange)
	}
	if c.CNI && !within(c.PodRange, c.ClusterPodRange) {
		return fmt.Errorf("the machine's pod range %v is not part of %v", c.PodRange, c.ClusterPodRange)
	}
	return nil
}

// checkPeer refuses a peer that would get another's traffic, and adds p's address to owners.
func (c Config) checkPeer(p Peer, owners map[netip.Addr]string) error {
	if !c.NodeRange.Contains(p.Address) {
		return fmt.Errorf("its address %v is outside %v", p.Address, c.NodeRange)
	}
	if owner, taken := owners[p.Address]; taken {
		return fmt.Errorf("its address %v belongs to %s", p.Address, owner)
	}
	owners[p.Address] = p.Name
	if !p.PodRange.IsValid() {
		return nil
	}
	if !within(p.PodRange, c.ClusterPodRange) {
		return fmt.Errorf("its pod range %v is not part of %v", p.PodRange, c.ClusterPodRange)
	}
	if p.PodRange.Overlaps(c.PodRange) || slices.ContainsFunc(c.Peers, func(q Peer) bool { return p.PodRange.Overlaps(q.PodRange) }) {
		return fmt.Errorf("its pod range %v overlaps that of another machine", p.PodRange)
	}
	return nil
}

func (c Config) endpointsToTry(p Peer) []netip.Addr {
	if !c.direct() || p.Local {
		return nil
	}
	var usable []netip.Addr
	for _, e := range p.Endpoints {
		if e = e.Unmap(); len(usable) < maxEndpoints && c.canTransport(e) && !slices.Contains(usable, e) {
			usable = append(usable, e)
		}
	}
	return usable
}

func within(part, whole netip.Prefix) bool {
	return part == part.Masked() && part.Bits() >= whole.Bits() && whole.Contains(part.Addr())
}

// prefixes lists all that is reached through the peer.
func (p Peer) prefixes() []netip.Prefix {
	if !p.PodRange.IsValid() {
		return []netip.Prefix{single(p.Address)}
	}
	return []netip.Prefix{single(p.Address), p.PodRange}
}

func single(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

// ownerTag labels the links of a machine.
func ownerTag(machineID string) string { return "wetdock machine " + machineID }
