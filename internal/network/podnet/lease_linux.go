package podnet

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/nft"
)

// agentLease is empty once the agent has been down for longer than a restart takes. Nothing then applies the firewall's
// new bans to node ports and hostPorts, so they close. A packet renews the lease, because any change to nftables would
// cause every firewall to be read again.
var agentLease = nft.Set{Name: "agent_lease", Declaration: "type nf_proto; flags dynamic, timeout; timeout 30s; size 2; elements = { ipv4 }"}

// leaseExpired matches new connections to the machine's addresses while the lease is empty.
const leaseExpired = "meta nfproto != @agent_lease ct status & confirmed == 0 fib daddr type local"

func leaseRenewal(own netip.Addr) string {
	return fmt.Sprintf("ip daddr %v udp dport %d update @agent_lease { meta nfproto }", own, probePort)
}

func renewLease(ctx context.Context, own netip.Addr) {
	for ok := true; ok; ok = pause.For(ctx, resyncInterval) {
		sendEmptyDatagram(own)
	}
}
