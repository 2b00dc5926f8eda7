package hostfirewall

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// membersFunc reads the named set of a condition, as the firewall's setReader does.
type membersFunc func(*firewall, condition) (members []condition, known bool)

// translator translates a firewall's entries into nft's language. It reads each named set once.
type translator struct {
	*firewall
	read   membersFunc
	sets   map[string]translation
	listed map[string][]entry // caches entries
}

func newTranslator(f *firewall, read membersFunc) translator {
	return translator{firewall: f, read: read, sets: map[string]translation{}, listed: map[string][]entry{}}
}

// translatedEntry is an entry with its conditions in nft's language, for the address and port that the client asked for.
// It applies to a packet if one of matches holds, and none of exceptions.
type translatedEntry struct {
	entry
	matches, exceptions []string
	namesSources        bool
}

// translation is the result for one condition, without its negation.
type translation struct {
	members             []condition
	alternatives        []string
	known, namesSources bool
	// simple is set if each alternative reads one field, and so can be negated within a rule.
	simple bool
}

// translate leaves out the conditions that it cannot write, and then marks the entry opaque.
func (c translator) translate(e entry) translatedEntry {
	t := translatedEntry{entry: e, matches: []string{""}}
	for _, cond := range e.conditions {
		switch one := c.translateCondition(cond); {
		// Exceptions need a chain of their own, from which the entry's chain cannot be left.
		case !one.known, cond.negated && !one.simple && (e.verdict == returnVerdict || e.verdict == goTo):
			t.opaque = true
			t.unknownSources = t.unknownSources || strings.Contains(cond.directions, "src") || cond.reads(source, sourceMAC, inLink)
		case !cond.negated:
			t.matches = product(t.matches, one.alternatives)
			t.namesSources = t.namesSources || one.namesSources
		case one.simple:
			t.matches = product(t.matches, []string{noneOf(one.alternatives)})
			t.namesSources = t.namesSources || one.namesSources
		default:
			t.exceptions = append(t.exceptions, one.alternatives...)
			t.namesSources = t.namesSources || one.namesSources
		}
	}
	t.matches, t.exceptions = withPortProtocols(t.matches), withPortProtocols(t.exceptions)
	return t
}

func (c translator) translateCondition(cond condition) translation {
	if t, done := c.sets[cond.setKey()]; done {
		return t
	}
	t := translation{members: []condition{cond}, known: true, simple: true}
	if cond.set != "" {
		t.members, t.known = c.read(c.firewall, cond)
		defer func() { c.sets[cond.setKey()] = t }()
	}
	if cond.isMap {
		return t
	}
	for _, member := range t.members {
		alternatives, ok := member.alternatives()
		t.alternatives = append(t.alternatives, alternatives...)
		t.known = t.known && ok
		t.namesSources = t.namesSources || member.namesSources()
		t.simple = t.simple && len(member.fields) == 1
	}
	return t
}

// pluginChain matches the chains of kube-proxy and of network plugins. They filter their own pods, and hold none of the
// operator's rules.
var pluginChain = regexp.MustCompile(`^(KUBE-|(\w+-)?cali-|CILIUM_)`)

// entries lists a chain, with one entry for each verdict of a verdict map.
func (c translator) entries(chain string) []entry {
	all, done := c.listed[chain]
	if done || pluginChain.MatchString(chain) {
		return all
	}
	for _, e := range c.chains[chain] {
		if e.verdictMap == nil || e.opaque {
			all = append(all, e)
			continue
		}
		verdicts := c.translateCondition(*e.verdictMap)
		if !verdicts.known {
			e.opaque, e.unknownSources = true, true
			all = append(all, e)
		}
		keys := map[string][][]string{}
		for _, member := range verdicts.members {
			for _, row := range member.rows {
				last := len(row) - 1
				keys[row[last]] = append(keys[row[last]], row[:last])
			}
		}
		for _, statement := range slices.Sorted(maps.Keys(keys)) {
			kind, target, _ := strings.Cut(statement, " ")
			key := condition{fields: e.verdictMap.fields, rows: keys[statement]}
			one := e
			one.verdict = nftVerdicts[kind]
			one.target = target
			one.verdictMap = nil
			one.conditions = append(slices.Clip(e.conditions), key)
			all = append(all, one)
		}
	}
	c.listed[chain] = all
	return all
}

// admits reports whether the entry, or a chain that it leads to, may accept anything.
func (c translator) admits(e entry) bool {
	return c.verdictsOf(e).hasAny(accept) || c.verdictsOf(e).hasAny(unknown) && slices.ContainsFunc(c.entries(e.target), c.admits)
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
