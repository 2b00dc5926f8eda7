// Package edge is the host's firewall and address translation in front of the routers.
package edge

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// Config is what the edge lets through.
type Config struct {
	ServiceID              string
	Network                netip.Prefix
	FrontDoorPort, DNSPort uint16
	// Public means that the front door listens beyond loopback, so other firewalls must admit its port.
	Public   bool
	Openings []Opening
	// Ranges are the address pools' ranges, except for addresses behind NAT.
	Ranges   []netipx.IPRange
	Services []Service
}

// Opening is a TCP port of the host that one cluster may reach: a registry or proxy that it names.
type Opening struct {
	Block netip.Prefix
	Port  uint16
}

// LinkPrefix starts the name of each of a service's links on the host.
func LinkPrefix(serviceID string) string { return "wd" + serviceID }

// LinkName names the host's end of a router's link. It takes all 15 characters that Linux allows.
func LinkName(serviceID string, block netip.Prefix) string {
	a := block.Addr().As16()
	return fmt.Sprintf("%s%03x", LinkPrefix(serviceID), binary.BigEndian.Uint32(a[12:])>>10&0xfff)
}

func (c Config) check() error {
	if !randomid.Valid(c.ServiceID) {
		return fmt.Errorf("%q is not a service id", c.ServiceID)
	}
	if err := ipam.CheckNetwork(c.Network); err != nil {
		return err
	}
	if c.FrontDoorPort == 0 || c.DNSPort == 0 {
		return errors.New("the front door's port and the DNS port must both be given")
	}
	for _, o := range c.Openings {
		if o.Port == 0 || !c.Network.Contains(o.Block.Addr()) {
			return fmt.Errorf("cannot open port %d to %s: it takes a port and a block of %s", o.Port, o.Block, c.Network)
		}
	}
	b := ipam.BalancingOf(c.Network)
	for _, s := range c.Services {
		if err := s.check(c.Network, b); err != nil {
			return err
		}
	}
	return nil
}

// arrivalRanges lists the addresses at which packets for load balancers may come in.
func (c Config) arrivalRanges() []netipx.IPRange {
	all := make([]netipx.IPRange, len(c.Services))
	for i, s := range c.Services {
		all[i] = netipx.IPRangeFrom(s.ArrivalAddress(), s.ArrivalAddress())
	}
	return all
}
