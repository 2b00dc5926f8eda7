package accepts

import (
	"context"
	"net/netip"
	"strings"

	"go4.org/netipx"
)

var allIPv6 = netip.MustParsePrefix("::/0")

func (t nftTable) readSet(ctx context.Context, name string) ([]netipx.IPRange, bool) {
	set, err := t.listSet(ctx, name)
	return addressesIn(set.Elem), err == nil && set.Type == "ipv4_addr"
}

func readIPSet(ctx context.Context, name string) ([]netipx.IPRange, bool) {
	saved, err := run(ctx, "", "ipset", "save", name)
	if err != nil {
		return nil, false
	}
	return parseIPSet(saved)
}

// parseIPSet reads what ipset save prints: a line that creates the set, and one that adds each member.
func parseIPSet(saved string) ([]netipx.IPRange, bool) {
	var members, exceptions netipx.IPSetBuilder
	for line := range strings.Lines(saved) {
		words := word.FindAllString(line, -1)
		if len(words) < 3 {
			continue
		}
		if words[0] == "create" {
			ofAddresses := words[2] == "hash:ip" || words[2] == "hash:net" || words[2] == "bitmap:ip"
			if !ofAddresses || strings.Contains(line, " netmask ") {
				return nil, false
			}
			continue
		}
		target := &members
		if strings.Contains(line, " nomatch") {
			target = &exceptions
		}
		for _, r := range parseAddresses(words[2]) {
			target.AddRange(r)
		}
	}
	excepted, _ := exceptions.IPSet() // Only an invalid range fails, and parseAddresses gives none.
	members.RemoveSet(excepted)
	set, _ := members.IPSet()
	return set.Ranges(), true
}

// withSenders returns the entry with all the senders that it matches in sources, merged and in order.
func (e entry) withSenders(members func(set string) ([]netipx.IPRange, bool)) entry {
	if e.sourceSet == "" && !e.otherSources {
		return e
	}
	listed, known := e.sources, true
	if e.sourceSet != "" {
		listed, known = members(e.sourceSet)
	}
	if !known {
		e.sources, e.opaque, e.unknownSenders = nil, true, true
		return e
	}
	var senders netipx.IPSetBuilder
	for _, r := range listed {
		senders.AddRange(r)
	}
	if e.otherSources {
		senders.Complement()
		senders.RemovePrefix(allIPv6)
	}
	set, _ := senders.IPSet()
	if e.sources = set.Ranges(); len(e.sources) == 0 {
		return entry{} // It matches nobody, and so decides nothing.
	}
	return e
}
