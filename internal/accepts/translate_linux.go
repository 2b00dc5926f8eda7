package accepts

import (
	"fmt"
	"slices"
	"strings"
)

// translatedEntry is an entry with its conditions in nft's language, for the address and port that the client asked for.
// It applies to a packet if one of matches holds, and none of exceptions.
type translatedEntry struct {
	entry
	matches, exceptions []string
	namesSenders        bool
}

// translation is of one condition, without its negation.
type translation struct {
	alternatives        []string
	known, namesSenders bool
	// simple is set if each alternative reads one field, and so can be negated within a rule.
	simple bool
}

// translate leaves out the conditions that it cannot write, and then marks the entry opaque.
func (c banCopier) translate(e entry) translatedEntry {
	t := translatedEntry{entry: e, matches: []string{""}}
	for _, cond := range e.conditions {
		switch one := c.translateCondition(cond); {
		// Exceptions need a chain of their own, from which the entry's chain cannot be left.
		case !one.known, cond.negated && !one.simple && (e.verdict == leave || e.verdict == goTo):
			t.opaque = true
			t.unknownSenders = t.unknownSenders || strings.Contains(cond.directions, "src") || cond.reads(source, sourceMAC, inLink)
		case !cond.negated:
			t.matches, t.namesSenders = product(t.matches, one.alternatives), t.namesSenders || one.namesSenders
		case one.simple:
			t.matches, t.namesSenders = product(t.matches, []string{noneOf(one.alternatives)}), t.namesSenders || one.namesSenders
		default:
			t.exceptions, t.namesSenders = append(t.exceptions, one.alternatives...), t.namesSenders || one.namesSenders
		}
	}
	t.matches, t.exceptions = withPortProtocols(t.matches), withPortProtocols(t.exceptions)
	return t
}

func (c banCopier) translateCondition(cond condition) translation {
	key := fmt.Sprint(cond.set, cond.directions, cond.fields)
	if t, done := c.sets[key]; done {
		return t
	}
	members, known := c.members(cond)
	t := translation{known: known, simple: true}
	for _, member := range members {
		alternatives, ok := member.alternatives()
		t.alternatives, t.known = append(t.alternatives, alternatives...), t.known && ok
		t.namesSenders, t.simple = t.namesSenders || member.namesSenders(), t.simple && len(member.fields) == 1
	}
	if cond.set != "" {
		c.sets[key] = t
	}
	return t
}

func (c banCopier) members(cond condition) (members []condition, known bool) {
	if cond.set == "" {
		return []condition{cond}, true
	}
	return c.read(cond)
}

func noneOf(alternatives []string) string {
	return strings.ReplaceAll(strings.Join(alternatives, ""), " == ", " != ")
}

// withPortProtocols gives nft the context that it needs to read a port.
func withPortProtocols(matches []string) []string {
	matches = slices.Clone(matches)
	for i, match := range matches {
		if strings.Contains(match, string(destinationPort)) || strings.Contains(match, string(sourcePort)) {
			matches[i] = "meta l4proto { tcp, udp, sctp } " + match
		}
	}
	return matches
}

func product(firsts, seconds []string) (all []string) {
	for _, first := range firsts {
		for _, second := range seconds {
			all = append(all, first+second)
		}
	}
	return all
}
