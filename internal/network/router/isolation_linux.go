package router

import (
	"fmt"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// isolationTable filters only what crosses the uplink or the relay. With br_netfilter loaded, pods' packets that merely
// cross the bridge reach the forward hook too, and must pass.
func (r Router) isolationTable() nft.Table {
	host, balancing := ipam.HostAddress(r.Network), ipam.BalancingOf(r.Network)
	leaving := fmt.Sprintf("oifname %q goto outward", Uplink)
	return nft.Table{Name: "wetdock-router", Chains: []nft.Chain{
		nft.Refuse,
		{Name: "outward", Rules: []string{
			"meta nfproto ipv6 drop",
			"ct direction reply accept",
			fmt.Sprintf("ip saddr != %s drop", r.Block),
			fmt.Sprintf("ip daddr %s accept", host),
			fmt.Sprintf("ip daddr %s ip daddr != %s goto refuse", r.Network, balancing.Pools),
			fmt.Sprintf("ip daddr %s goto refuse", nft.AnonymousSet(ipam.Metadata)),
		}},
		// This holds also while the host's rules are flushed.
		{Name: "inward", Rules: []string{
			fmt.Sprintf("ct mark != 0 oifname != %q accept", Uplink), // a load balancer's
			"ct direction reply accept",
			"ct state related accept",
			fmt.Sprintf("ip saddr %s oifname %q accept", host, Bridge),
			"goto refuse",
		}},
		{Name: "forward", Hook: "filter hook forward priority filter", Rules: []string{
			fmt.Sprintf("iifname %q goto inward", Uplink),
			fmt.Sprintf("iifname %q ct mark != 0 ct direction reply accept", Relay),
			fmt.Sprintf("iifname %q drop", Relay),
			leaving,
		}},
		{Name: "output", Hook: "filter hook output priority filter", Rules: []string{leaving}},
		{Name: "dns", Hook: "nat hook prerouting priority dstnat", Rules: []string{
			fmt.Sprintf("ip daddr %[1]s meta l4proto { tcp, udp } th dport 53 dnat ip to %[1]s:%[2]d", host, r.DNSPort),
		}},
	}}
}

// sysctl is a kernel setting of the calling thread's network namespace.
type sysctl struct{ path, value string }

// A new namespace inherits some of these from the host.
var routerSysctls = []sysctl{
	{"ipv4/ip_forward", "1"},
	// Machines reach each other's addresses through the router, but each other's pods directly: paths are not symmetric.
	{"ipv4/conf/all/rp_filter", "0"},
	{"ipv4/conf/default/rp_filter", "0"},
	{"ipv4/conf/" + Bridge + "/rp_filter", "0"},
	{"ipv4/conf/all/send_redirects", "0"},
	{"ipv4/conf/default/send_redirects", "0"},
	{"ipv4/conf/" + Bridge + "/send_redirects", "0"},
	{"ipv4/conf/all/arp_ignore", "0"},
	{"ipv4/icmp_ratelimit", "0"}, // Every UDP client of a load balancer with no backend must get an ICMP error.
	// A health check's closed socket would keep a removed router's namespace alive for minutes, waiting for a dead node.
	{"ipv4/tcp_orphan_retries", "1"},
	{"ipv6/conf/all/disable_ipv6", "1"},
	{"bridge/bridge-nf-call-iptables", "0"},
	{"bridge/bridge-nf-call-ip6tables", "0"},
}

func hostEndSysctls(link string) []sysctl {
	return []sysctl{
		{"ipv4/conf/" + link + "/forwarding", "1"},
		// Loose: the way back to a virtual service is in a table that an answer's unmarked packet does not see.
		{"ipv4/conf/" + link + "/rp_filter", "2"},
		{"ipv4/conf/" + link + "/route_localnet", "0"},
		{"ipv6/conf/" + link + "/disable_ipv6", "1"},
	}
}

func applySysctls(settings []sysctl) error {
	for _, s := range settings {
		if err := rtnetlink.SetSysctl(s.path, s.value); err != nil {
			return err
		}
	}
	return nil
}
