package edge

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/network/ipam"
)

// Service is one load balancer at the edge.
type Service struct {
	// Address is the published address. Behind one-to-one NAT, its packets arrive at the host's own address Local.
	Address, Local netip.Addr
	Virtual        netip.Addr
	// Block is the cluster's block, which identifies the router.
	Block netip.Prefix
	// Internal admits only the host itself, and packets that came in by the links Via.
	Internal bool
	Via      []string
	Ports    []OpenPort
}

// Port is a TCP or UDP port.
type Port struct {
	UDP    bool
	Number uint16
}

func (p Port) protocol() string {
	if p.UDP {
		return "udp"
	}
	return "tcp"
}

// OpenPort is a port with the sources that may use it.
type OpenPort struct {
	Port
	Sources []netipx.IPRange
}

// Everyone is every IPv4 source.
var Everyone = netipx.RangeOfPrefix(netip.PrefixFrom(netip.IPv4Unspecified(), 0))

// LinkPattern matches the link names that may appear in rules.
var LinkPattern = regexp.MustCompile(`^[a-zA-Z0-9][\w.-]{0,14}$`)

// ArrivalAddress returns the destination address that packets from outside have when they reach the host.
func (s Service) ArrivalAddress() netip.Addr {
	if s.Local.IsValid() {
		return s.Local
	}
	return s.Address
}

func (s Service) check(network netip.Prefix, b ipam.Balancing) error {
	switch {
	case !s.Address.Is4() || !s.ArrivalAddress().Is4() || !b.Virtual.Contains(s.Virtual) || !network.Contains(s.Block.Addr()):
		return fmt.Errorf("cannot translate %s to %s in %s: it takes an IPv4 address, a virtual one in %s and a block", s.Address, s.Virtual, s.Block, b.Virtual)
	case slices.ContainsFunc(s.Via, func(link string) bool { return !LinkPattern.MatchString(link) }):
		return fmt.Errorf("one of %q is not a link name", s.Via)
	}
	return nil
}

// Host is what load balancers must know about the host's network, apart from wetdock's own links.
type Host struct {
	// MultiNode means that the Host stands for the nodes of a host cluster. All addresses of one cluster are on one node.
	MultiNode bool
	// Networks are the networks that any of those nodes is on.
	Networks  []netip.Prefix
	Links     []string
	Addresses []LinkAddress
	Gateways  []netip.Addr
	// Listeners are the sockets on a pooled address of the host, or on all addresses.
	Listeners []Listener
	// Denied, if set, reports whether the host's firewall closes or limits a port by an explicit rule.
	Denied func(protocol string, port uint16) bool `json:"-"`
}

// LinkAddress is an address of the host, with the length of its link's network.
type LinkAddress struct {
	Link    string
	Address netip.Prefix
}

// Listener is a socket that waits for clients. Its address may be unspecified.
type Listener struct {
	Address netip.Addr
	Port    Port
}

// Owns reports whether addr is one of the host's own.
func (h Host) Owns(addr netip.Addr) bool {
	return slices.ContainsFunc(h.Addresses, func(a LinkAddress) bool { return a.Address.Addr() == addr })
}

// ssh stays reserved even while nothing listens there, because a restart of sshd must not lock the operator out.
var ssh = Port{Number: 22}

// Denies reports whether a load balancer on this port of addr would bypass a rule of the host's firewall.
func (h Host) Denies(addr netip.Addr, port Port) bool {
	return h.Denied != nil && h.Owns(addr) && h.Denied(port.protocol(), port.Number)
}

// UsesPort reports whether a port of addr belongs to the host, so that no load balancer may have it.
func (h Host) UsesPort(addr netip.Addr, port Port) bool {
	return h.Owns(addr) && (port == ssh || h.Denies(addr, port) || slices.ContainsFunc(h.Listeners, func(l Listener) bool {
		return l.Port == port && (l.Address == addr || l.Address.IsUnspecified())
	}))
}

// IsUnassignable reports whether addr is a gateway, or the first or last address of one of the host's networks.
func (h Host) IsUnassignable(addr netip.Addr) bool {
	return slices.Contains(h.Gateways, addr) || slices.ContainsFunc(h.Addresses, func(a LinkAddress) bool {
		return a.Address.Bits() < 31 && (addr == a.Address.Masked().Addr() || addr == netipx.PrefixLastIP(a.Address))
	})
}

// linksOf lists the links whose networks overlap r.
func (h Host) linksOf(r netipx.IPRange) (links []string) {
	for _, a := range h.Addresses {
		if netipx.RangeOfPrefix(a.Address).Overlaps(r) && !slices.Contains(links, a.Link) {
			links = append(links, a.Link)
		}
	}
	return links
}
