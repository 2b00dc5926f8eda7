package podnet

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/network/hostfirewall"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	// masqueradeMark is how kube-proxy asks for a packet's source to be replaced.
	masqueradeMark = 0x4000

	// Where a VXLAN packet holds the inner EtherType and source address, in bits from its UDP header.
	innerType   = "@th,224,16"
	innerSource = "@th,336,32"

	ownLinks = `{ "` + relayLink + `", "` + vxlanLink + `" }`
)

func tableName(machineID string) string { return "wetdock-" + machineID }

// PolicyTable names the table in which the agent keeps the machine's NetworkPolicies. Remove deletes it.
func PolicyTable(machineID string) string { return "wetdock-policies-" + machineID }

// table is the rule set for a normalized Config. own are the machine's addresses.
func (c Config) table(ports nodePorts, firewalld hostfirewall.Firewalld, own []netip.Addr) nft.Table {
	t := nft.Table{Name: tableName(c.MachineID), Chains: []nft.Chain{
		// After DNAT, so that the route is the one that the packets will take.
		{Name: "clamp", Hook: "filter hook postrouting priority mangle", Rules: []string{
			fmt.Sprintf("ip saddr %s %s accept", c.cluster(), nft.Clamp),
			fmt.Sprintf("ip daddr %s %s", c.cluster(), nft.Clamp),
		}},
		{Name: "translate", Hook: "nat hook postrouting priority srcnat - 10", Rules: c.translateRules()},
	}}
	t.Chains = append(t.Chains, c.loadBalancerChains()...)
	if c.Local {
		return t // Its router and the edge guard it.
	}

	// Untracked, a probe meets another firewall as a new connection would, and opens no hole for the peer's probes.
	untrack := fmt.Sprintf("ip saddr %[1]v ip daddr %[1]v udp sport %[2]d udp dport %[2]d notrack accept", c.NodeRange, probePort)
	t.Chains = append(t.Chains, nft.Refuse)
	t.Chains = append(t.Chains, vxlanChains(c.Peers)...)
	t.Chains = append(t.Chains,
		nft.Chain{Name: "output", Hook: "filter hook output priority raw", Rules: []string{leaseRenewal(c.Address), untrack}},
		nft.Chain{Name: "prerouting", Hook: "filter hook prerouting priority raw", Rules: append([]string{untrack}, c.arrivalRules()...)},
		nft.Chain{Name: "input", Hook: "filter hook input priority mangle", Rules: c.inputRules()},
		nft.Chain{Name: "forward", Hook: "filter hook forward priority mangle", Rules: c.forwardRules()},
	)
	c.closeNodePorts(&t, ports)
	if firewalld.Loaded && c.CNI {
		t.Chains = append(t.Chains, c.hostPortsChain(firewalld))
	}
	t.Protect(c.failsafe(own))
	return t
}

// forwarded matches all that a joined machine must forward. Its own table narrows it further.
func (c Config) forwarded() []string {
	return []string{"ip saddr " + c.cluster(), "ip daddr " + c.cluster(), "ct status dnat"}
}

func (c Config) cluster() string {
	return fmt.Sprintf("{ %v, %v, %v }", c.NodeRange, c.ClusterPodRange, c.ServiceRange)
}

func (c Config) translateRules() []string {
	// Left to kube-proxy, these would get the address of the link that they leave by, which on a route is a real one.
	// The mark is cleared, as kube-proxy would clear it, because VXLAN's outer packet inherits it.
	snat := func(to any) string {
		return fmt.Sprintf("meta mark & %#[1]x != 0 ip daddr %[2]v meta mark set meta mark ^ %#[1]x snat ip to %[3]v fully-random",
			masqueradeMark, to, c.Address)
	}
	if !c.CNI {
		return []string{snat(c.NodeRange)}
	}
	return []string{
		snat(c.cluster()),
		fmt.Sprintf("ip saddr %v ip daddr != %s meta mark & %#x == 0 masquerade fully-random", c.PodRange, c.cluster(), masqueradeMark),
	}
}

// arrivalRules keep the machine's neighbours from using the cluster's addresses, as source or as destination.
func (c Config) arrivalRules() []string {
	if !c.CNI {
		return nil // Only the user's plugin knows which links and addresses belong to pods.
	}
	return []string{
		`iifname "lo" accept`,
		"iifname " + ownLinks + " accept",
		fmt.Sprintf("ip saddr %s fib saddr . iif oif missing drop", c.cluster()),
		fmt.Sprintf("ip saddr != %[1]s ip daddr %[1]s drop", c.cluster()),
		fmt.Sprintf("ip saddr != %s ip daddr %v drop", c.cluster(), wire.NodeAPI.Addr()),
	}
}

func (c Config) inputRules() []string {
	rules := []string{fmt.Sprintf("ip saddr %v ip daddr %s goto refuse", c.ClusterPodRange, nft.AnonymousSet(ipam.Metadata))}
	if c.CNI {
		rules = append(rules,
			// The exception is DHCPv6, for a machine whose own link has such a name.
			fmt.Sprintf("iifname %q ip6 daddr fe80::/10 meta l4proto { tcp, udp } th dport != 546 reject", podLinks),
			// For a hostPort, the portmap plugin lets the pod's link carry loopback addresses.
			fmt.Sprintf("iifname %q ip daddr 127.0.0.0/8 ct direction original drop", podLinks))
	}
	// This is needed even if no VXLAN is wanted, because the link is deleted only after the rules have changed.
	return append(rules, fmt.Sprintf("udp dport %d goto from_vxlan", vxlanPort))
}

func (c Config) forwardRules() []string {
	pods := c.PodRange
	if !c.CNI {
		pods = c.ClusterPodRange
	}
	return []string{
		fmt.Sprintf("ip saddr %s ip daddr %s goto refuse", c.cluster(), nft.AnonymousSet(ipam.Metadata)),
		// It would leave untranslated.
		fmt.Sprintf("ip saddr %v ip daddr != %s ct state invalid drop", pods, c.cluster()),
		fmt.Sprintf("ip saddr %v accept", pods),
		fmt.Sprintf("ip daddr %v accept", pods),
		"ct status dnat accept",
		// A peer gets no further than the pods.
		fmt.Sprintf("ip saddr %s drop", c.cluster()),
	}
}

// vxlanChains admit VXLAN only from a peer's endpoints, and only with that peer's addresses inside.
func vxlanChains(peers []Peer) (chains []nft.Chain) {
	sources := map[netip.Addr][]string{}
	for _, p := range peers {
		for _, r := range p.prefixes() {
			rule := fmt.Sprintf("%s & %#x == %#x accept", innerSource, ^uint32(0)<<(32-r.Bits()), binary.BigEndian.Uint32(r.Addr().AsSlice()))
			for _, e := range p.Endpoints {
				sources[e] = append(sources[e], rule)
			}
		}
	}
	var verdicts []string
	for _, e := range slices.SortedFunc(maps.Keys(sources), netip.Addr.Compare) {
		name := "vxlan_from_" + strings.ReplaceAll(e.String(), ".", "_")
		chains = append(chains, nft.Chain{Name: name, Rules: slices.Sorted(slices.Values(sources[e]))})
		verdicts = append(verdicts, fmt.Sprintf("%v : jump %s", e, name))
	}
	var rules []string
	if len(verdicts) > 0 {
		rules = append(rules, fmt.Sprintf("%s 0x0800 ip saddr vmap { %s }", innerType, strings.Join(verdicts, ", ")))
	}
	return append(chains, nft.Chain{Name: "from_vxlan", Rules: append(rules, "drop")})
}
