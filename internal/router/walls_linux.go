package router

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/wetdock/wetdock/internal/ipam"
	"github.com/wetdock/wetdock/internal/nft"
)

// walls judge only what leaves by the uplink. With br_netfilter loaded, pods' packets that merely
// cross the bridge come by the forward hook too, and must pass.
func (r Router) walls() nft.Table {
	host := ipam.HostAddress(r.Network)
	leaving := []string{fmt.Sprintf("oifname %q goto outward", uplinkName)}
	return nft.Table{Name: "wetdock-router", Chains: []nft.Chain{
		nft.Refuse,
		{Name: "outward", Rules: []string{
			"meta nfproto ipv6 drop",
			fmt.Sprintf("ip saddr != %s drop", r.Block),
			fmt.Sprintf("ip daddr %s accept", host),
			fmt.Sprintf("ip daddr %s goto refuse", r.Network),
			fmt.Sprintf("ip daddr %s goto refuse", nft.Metadata),
		}},
		{Name: "forward", Hook: "filter hook forward priority filter", Rules: leaving},
		{Name: "output", Hook: "filter hook output priority filter", Rules: leaving},
		{Name: "dns", Hook: "nat hook prerouting priority dstnat", Rules: []string{
			fmt.Sprintf("ip daddr %[1]s meta l4proto { tcp, udp } th dport 53 dnat ip to %[1]s:%[2]d", host, r.DNSPort),
		}},
	}}
}

// setting is a kernel setting of the calling thread's network namespace.
type setting struct{ path, value string }

// A new namespace inherits some of these from the host.
var routerSettings = []setting{
	{"ipv4/ip_forward", "1"},
	// Machines reach each other's addresses through the router, but each other's pods directly: paths are not symmetric.
	{"ipv4/conf/all/rp_filter", "0"},
	{"ipv4/conf/default/rp_filter", "0"},
	{"ipv4/conf/" + bridgeName + "/rp_filter", "0"},
	{"ipv4/conf/all/send_redirects", "0"},
	{"ipv4/conf/default/send_redirects", "0"},
	{"ipv4/conf/" + bridgeName + "/send_redirects", "0"},
	{"ipv4/conf/all/arp_ignore", "0"},
	{"ipv6/conf/all/disable_ipv6", "1"},
	{"bridge/bridge-nf-call-iptables", "0"},
	{"bridge/bridge-nf-call-ip6tables", "0"},
}

func hostEndSettings(link string) []setting {
	return []setting{
		{"ipv4/conf/" + link + "/forwarding", "1"},
		{"ipv4/conf/" + link + "/route_localnet", "0"},
		{"ipv6/conf/" + link + "/disable_ipv6", "1"},
	}
}

// applySettings passes over those that do not exist: the kernel may lack IPv6 or br_netfilter.
func applySettings(settings []setting) error {
	for _, s := range settings {
		path := "/proc/sys/net/" + s.path
		value, err := os.ReadFile(path)
		if err == nil && strings.TrimSpace(string(value)) != s.value {
			err = os.WriteFile(path, []byte(s.value), 0o644)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
