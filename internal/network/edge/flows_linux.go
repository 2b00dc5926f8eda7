package edge

import (
	"maps"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// deleteStaleFlows deletes the UDP flows whose translation is out of date. A client that keeps sending from one port
// would otherwise keep its old translation, or its lack of one, forever.
func (e *Edge) deleteStaleFlows(c Config, translations map[target]netip.Addr, repaired bool) error {
	udp := maps.Clone(translations)
	maps.DeleteFunc(udp, func(t target, _ netip.Addr) bool { return !t.UDP })
	if maps.Equal(udp, e.udp) && (!repaired || len(udp) == 0) {
		return nil // Listing the connections is slow.
	}
	virtual := ipam.BalancingOf(c.Network).Virtual
	err := rtnetlink.DeleteConntrackFlows(func(flow *netlink.ConntrackFlow) bool {
		current, wanted := rtnetlink.Addr(flow.Reverse.SrcIP),
			udp[target{rtnetlink.Addr(flow.Forward.DstIP), Port{true, flow.Forward.DstPort}}]
		return flow.Forward.Protocol == unix.IPPROTO_UDP && current != wanted && (wanted.IsValid() || virtual.Contains(current))
	})
	if err == nil {
		e.udp = udp
	}
	return err
}
