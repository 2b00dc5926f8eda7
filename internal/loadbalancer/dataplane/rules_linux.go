package dataplane

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/network/router"
)

const (
	tableName = "wetdock-balance"
	// stickyKey is a client of a virtual service, and the node that it last had.
	stickyKey = "ip daddr . ip saddr . ct mark"
)

// table returns the rules that store a node in each new connection's mark, which then routes the packets. A virtual
// service with no backend is left out, so the router's isolation rules refuse its connections.
func (c Config) table(h health) nft.Table {
	t := nft.Table{Name: tableName}
	pick := map[string]string{}
	published := map[string]string{}
	counted := map[string]string{}
	branches := map[Service]string{} // keyed by all fields but the addresses
	for _, s := range c.Services {
		kind := Service{HealthCheckPort: s.HealthCheckPort, AffinitySeconds: s.AffinitySeconds}
		if _, known := branches[kind]; !known {
			switch backends, pending := chooseBackends(c.Nodes, s, h); {
			case len(backends) > 0:
				branches[kind] = "jump " + t.Branch("pick", pickRules(backends, s.AffinitySeconds)...)
			case pending:
				branches[kind] = "drop" // The client will try again, which it would not after a refusal.
			default:
				branches[kind] = ""
			}
		}
		key := s.Virtual.String()
		published[key], counted[key] = s.Published.String(), ""
		if branches[kind] != "" {
			pick[key] = branches[kind]
		}
	}
	const counters = "type ipv4_addr; counter"
	t.Sets = []nft.Set{
		{Name: "pick", Declaration: "type ipv4_addr : verdict", Elements: pick},
		{Name: "published", Declaration: "type ipv4_addr : ipv4_addr", Elements: published},
		{Name: "sticky", Declaration: "type ipv4_addr . ipv4_addr . mark; flags dynamic, timeout; size 262144"},
		{Name: "connections", Declaration: counters, Elements: counted},
		{Name: "received", Declaration: counters, Elements: counted},
		{Name: "sent", Declaration: counters, Elements: counted},
	}
	fromHost := fmt.Sprintf("iifname %q", router.Uplink)
	t.Chains = []nft.Chain{
		{Name: "balance", Hook: "nat hook prerouting priority dstnat", Rules: []string{
			fromHost + " ip daddr vmap @pick",
			"ct mark != 0 ip daddr @connections dnat ip to ip daddr map @published",
		}},
		{Name: "count_received", Hook: "filter hook prerouting priority mangle", Rules: []string{fromHost + " ip daddr @received"}},
		{
			Name: "steer", Hook: "filter hook prerouting priority -90",
			Rules: []string{fromHost + " ct direction original meta mark set ct mark"},
		},
		{
			Name: "count_sent", Hook: "filter hook postrouting priority 110",
			Rules: []string{fmt.Sprintf("oifname %q ip saddr @sent", router.Uplink)},
		},
	}
	return t
}

// pickRules spreads connections evenly or, with affinity, gives a client its previous node while that node is a backend.
func pickRules(backends []Node, affinitySeconds int32) (rules []string) {
	entries := make([]string, len(backends))
	for i, n := range backends {
		entries[i] = fmt.Sprintf("%d : %d", i, mark(n.Address))
	}
	among := fmt.Sprintf("mod %d map { %s }", len(backends), strings.Join(entries, ", "))
	if affinitySeconds == 0 {
		return []string{"ct mark set numgen random " + among}
	}
	remember := fmt.Sprintf("update @sticky { %s timeout %ds }", stickyKey, affinitySeconds)
	for _, n := range backends {
		rules = append(rules, fmt.Sprintf("ct mark set %d %s @sticky %s return", mark(n.Address), stickyKey, remember))
	}
	// Pick by hash, so that a client still keeps its node when the set is full.
	return append(rules, "ct mark set jhash ip saddr "+strings.Replace(among, " map", " seed 0x77 map", 1), remember)
}

// report reads the kernel's counters.
func (c Config) report(h health) (Report, error) {
	report := make(Report, len(c.Services))
	if len(c.Services) == 0 {
		return report, nil
	}
	var errs []error
	read := func(set string) map[netip.Addr]nft.LoadedElement {
		elements, err := nft.Elements(tableName, set)
		errs = append(errs, err)
		byAddress := make(map[netip.Addr]nft.LoadedElement, len(elements))
		for _, e := range elements {
			address, _ := netip.ParseAddr(e.Comment) // A foreign element is counted for no service.
			byAddress[address] = e
		}
		return byAddress
	}
	connections := read("connections")
	received := read("received")
	sent := read("sent")
	for _, s := range c.Services {
		in, out := received[s.Virtual], sent[s.Virtual]
		state := State{
			Connections: connections[s.Virtual].Packets, PacketsIn: in.Packets,
			BytesIn: in.Bytes, PacketsOut: out.Packets, BytesOut: out.Bytes,
		}
		backends, _ := chooseBackends(c.Nodes, s, h)
		for _, n := range backends {
			state.Backends = append(state.Backends, n.Name)
		}
		report[s.Virtual] = state
	}
	return report, errors.Join(errs...)
}
