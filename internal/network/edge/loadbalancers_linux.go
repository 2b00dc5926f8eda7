package edge

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// destination is the key of the load balancers' sets. A lookup costs the same however many there are.
const (
	destination     = "ip daddr . meta l4proto . th dport"
	destinationType = "type ipv4_addr . inet_proto . inet_service"
)

// target is an address and a port.
type target struct {
	address netip.Addr
	Port
}

func (t target) key() string {
	return t.address.String() + " . " + t.protocol() + " . " + strconv.Itoa(int(t.Number))
}

// translations maps each published address and port to its virtual service. The host keeps its own ports. The allocator
// never makes two claims on one port, but if there are two, the first wins.
func (c Config) translations(h Host) map[target]netip.Addr {
	all := make(map[target]netip.Addr, len(c.Services))
	for _, s := range c.Services {
		for _, p := range s.Ports {
			published, arrives := target{s.Address, p.Port}, target{s.ArrivalAddress(), p.Port}
			if !h.UsesPort(s.ArrivalAddress(), p.Port) && !all[published].IsValid() && !all[arrives].IsValid() {
				all[published], all[arrives] = s.Virtual, s.Virtual
			}
		}
	}
	return all
}

// addBalancers adds the load balancers to the host's table. Every packet is filtered, not only a connection's first, so
// a change affects open connections at once. Only marked packets are routed to a router.
func (c Config) addBalancers(t *nft.Table, translations map[target]netip.Addr) {
	published := map[string]string{}
	translate := map[string]string{}
	admit := map[string]string{}
	for from, to := range translations {
		key := from.key()
		published[key], translate[key] = "", to.String()
	}
	branches, icmpErrors := map[string]string{}, map[string]string{}
	branch := func(matches []string) string {
		same := strings.Join(matches, "\n")
		if branches[same] == "" {
			branches[same] = "goto " + t.Branch("admit", admitRules(matches)...)
		}
		return branches[same]
	}
	for _, s := range c.Services {
		icmpErrors[s.Virtual.String()] = branch(s.matches([]netipx.IPRange{Everyone}))
		for _, p := range s.Ports {
			if len(p.Sources) > 0 {
				admit[target{s.Virtual, p.Port}.key()] = branch(s.matches(p.Sources))
			}
		}
	}
	t.Sets = []nft.Set{
		{Name: "published", Declaration: destinationType, Elements: published},
		{Name: "translate", Declaration: destinationType + " : ipv4_addr", Elements: translate},
		{Name: "admit", Declaration: destinationType + " : verdict", Elements: admit},
		{Name: "complaints", Declaration: "type ipv4_addr : verdict", Elements: icmpErrors},
	}

	b := ipam.BalancingOf(c.Network)
	dnatRules := []string{"meta l4proto { tcp, udp } dnat ip to " + destination + " map @translate"}
	filterRule := fmt.Sprintf("ip daddr %s goto to_virtual", b.Virtual)
	t.Chains = append(t.Chains,
		nft.Chain{Name: "to_virtual", Rules: []string{
			"ct status & dnat == 0 goto refuse",
			// "Fragmentation needed" comes from any router on the path, so only its link is checked.
			"ip protocol icmp ct state related ip daddr vmap @complaints",
			destination + " vmap @admit",
			"goto refuse",
		}},
		// Before Docker's translation, which has the usual priority.
		nft.Chain{Name: "translate_arriving", Hook: "nat hook prerouting priority -110", Rules: dnatRules},
		nft.Chain{Name: "translate_own", Hook: "nat hook output priority -110", Rules: dnatRules},
		nft.Chain{Name: "judge_arriving", Hook: "filter hook prerouting priority -90", Rules: []string{filterRule}},
		nft.Chain{Name: "judge_own", Hook: "route hook output priority -90", Rules: []string{
			filterRule,
			// Refusing a datagram here would fail the sender's write with EPERM, which clients treat as a local error.
			fmt.Sprintf("oifname %q meta l4proto != udp goto refuse", sinkName(c.ServiceID)),
		}},
	)
}

// matches lists the kinds of packet that are admitted.
func (s Service) matches(sources []netipx.IPRange) []string {
	from := ""
	if !slices.Contains(sources, Everyone) {
		texts := make([]string, len(sources))
		for i, r := range sources {
			texts[i] = ipam.FormatRange(r)
		}
		from = "ip saddr { " + strings.Join(texts, ", ") + " } "
	}
	if !s.Internal {
		return []string{from}
	}
	matches := []string{"iif 0 " + from} // The host's own packets have no input link.
	for _, link := range s.Via {
		matches = append(matches, fmt.Sprintf("iifname %q %s", link, from))
	}
	return matches
}

func admitRules(matches []string) (rules []string) {
	for _, match := range matches {
		rules = append(rules, match+nft.ToVirtual.Set("meta mark")+" accept")
	}
	return append(rules, "goto refuse")
}
