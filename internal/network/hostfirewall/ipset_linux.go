package hostfirewall

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/network/ipam"
)

// readIPSet is the setReader of iptables.
func readIPSet(ctx context.Context, c condition) (members []condition, known bool) {
	saved, err := run(ctx, "", "ipset", "save", c.set)
	if err != nil {
		return nil, false
	}
	set := parseIPSet(saved)
	if set.kind != "list:set" {
		return set.conditions(c.directions)
	}
	for _, name := range set.members { // The kernel allows no list in a list.
		inner, known := readIPSet(ctx, condition{set: name, directions: c.directions})
		if !known {
			return nil, false
		}
		members = append(members, inner...)
	}
	return members, true
}

type ipSet struct {
	kind                string // such as "hash:ip,port"
	members, exceptions []string
}

// parseIPSet reads what ipset save prints: a line that creates the set, and one that adds each member.
func parseIPSet(saved string) (set ipSet) {
	netmask := "" // Each member then stands for a network.
	for line := range strings.Lines(saved) {
		switch words := word.FindAllString(line, -1); {
		case len(words) < 3:
		case words[0] == "create":
			set.kind = words[2]
			if i := slices.Index(words, "netmask"); i > 2 && i+1 < len(words) {
				netmask = "/" + words[i+1]
			}
		case slices.Contains(words[3:], "nomatch"):
			set.exceptions = append(set.exceptions, words[2])
		default:
			first, _, _ := strings.Cut(words[2], ",")
			set.members = append(set.members, first+netmask+words[2][len(first):])
		}
	}
	return set
}

// ipSetFields holds what each part of a set's type reads, in each direction.
var ipSetFields = map[string][]field{
	"ip src": {source}, "ip dst": {destination}, "net src": {source}, "net dst": {destination},
	"port src": {protocol, sourcePort}, "port dst": {protocol, destinationPort},
	"mac src": {sourceMAC}, "iface src": {inLink},
}

func (s ipSet) conditions(directions string) (members []condition, known bool) {
	_, types, _ := strings.Cut(s.kind, ":")
	parts, sides := strings.Split(types, ","), strings.Split(directions, ",")
	if len(sides) < len(parts) {
		return nil, true // The kernel matches nothing then.
	}
	if len(s.exceptions) > 0 && slices.Contains(parts[1:], "net") {
		return nil, false
	}
	var c condition
	for i, part := range parts {
		fields := ipSetFields[part+" "+sides[i]]
		if fields == nil {
			return nil, false
		}
		c.fields = append(c.fields, fields...)
	}
	if s.kind == "bitmap:port" {
		c.fields = c.fields[1:] // Its ports have no protocol.
	}
	for _, member := range s.withoutExceptions() {
		var row []string
		for i, value := range strings.SplitN(member, ",", len(parts)) {
			if protocol, port, both := strings.Cut(value, ":"); both && parts[i] == "port" {
				row, value = append(row, protocol), port
			}
			row = append(row, value)
		}
		c.rows = append(c.rows, row)
	}
	return []condition{c}, true
}

// withoutExceptions lets the narrowest network decide, as the kernel does, among the entries that are alike in their other parts.
func (s ipSet) withoutExceptions() (members []string) {
	if len(s.exceptions) == 0 {
		return s.members
	}
	type network struct {
		netip.Prefix
		rest   string
		member bool
	}
	var networks []network
	for i, text := range slices.Concat(s.members, s.exceptions) {
		first, _, _ := strings.Cut(text, ",")
		networks = append(networks, network{parseSource(first), text[len(first):], i < len(s.members)})
	}
	slices.SortFunc(networks, func(a, b network) int { return a.Bits() - b.Bits() })
	byRest := map[string]*netipx.IPSetBuilder{}
	for _, n := range networks {
		if byRest[n.rest] == nil {
			byRest[n.rest] = new(netipx.IPSetBuilder)
		}
		if n.member {
			byRest[n.rest].AddPrefix(n.Prefix)
		} else {
			byRest[n.rest].RemovePrefix(n.Prefix)
		}
	}
	for rest, builder := range byRest {
		set, _ := builder.IPSet() // It ignores an invalid network.
		for _, r := range set.Ranges() {
			members = append(members, ipam.FormatRange(r)+rest)
		}
	}
	return members
}
