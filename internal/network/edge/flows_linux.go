package edge

import (
	"maps"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// forgetStaleFlows ends the UDP flows that lead elsewhere than their address and port now do. A client that keeps
// sending from one port would otherwise keep its old translation, or its lack of one, for good.
func (e *Edge) forgetStaleFlows(c Config, translations map[target]netip.Addr, repaired bool) error {
	udp := maps.Clone(translations)
	maps.DeleteFunc(udp, func(t target, _ netip.Addr) bool { return !t.UDP })
	if maps.Equal(udp, e.udp) && (!repaired || len(udp) == 0) {
		return nil // Listing the connections is slow.
	}
	virtual := ipam.BalancingOf(c.Network).Virtual
	err := rtnetlink.ForgetFlows(func(flow *netlink.ConntrackFlow) bool {
		leads, should := rtnetlink.Addr(flow.Reverse.SrcIP), udp[target{rtnetlink.Addr(flow.Forward.DstIP), Port{true, flow.Forward.DstPort}}]
		return flow.Forward.Protocol == unix.IPPROTO_UDP && leads != should && (should.IsValid() || virtual.Contains(leads))
	})
	if err == nil {
		e.udp = udp
	}
	return err
}
