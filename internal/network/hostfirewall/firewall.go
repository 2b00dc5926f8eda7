package hostfirewall

import (
	"context"
	"slices"
	"strings"
)

// firewall is a table of iptables or nftables, reduced to what decides where an accept belongs.
type firewall struct {
	ipv6   bool // only
	bases  []baseChain
	chains map[string][]entry
	// write deletes entries and then inserts accepts, in one transaction.
	write   func(ctx context.Context, stale []entry, fresh []insertion) error
	readSet setReader

	verdicts map[string]verdictSet // caches verdictsOf
}

// setReader reads the named set of a condition, where fail2ban and CrowdSec keep their bans. A packet is in the set if
// one of the results holds for it. It reports false for a set that it cannot read or understand.
type setReader func(ctx context.Context, c condition) (members []condition, known bool)

// baseChain is where packets enter.
type baseChain struct {
	name       string
	hook       Chain
	policyDrop bool
}

type verdict int

const (
	noVerdict verdict = iota
	accept
	drop
	leave // a return
	jump
	goTo
	unknown // it may drop
)

// verdictSet has a bit for each verdict.
type verdictSet uint

func (s verdictSet) hasAny(verdicts ...verdict) bool {
	return slices.ContainsFunc(verdicts, func(v verdict) bool { return s&(1<<v) != 0 })
}

// entry is one rule of a firewall.
type entry struct {
	chain   string
	id      string // by which it is deleted
	comment string
	verdict verdict
	target  string // of a jump or goTo

	protocols []string    // none is all
	ports     []portRange // destinations; none is all
	// selects is set by any other condition, such as an address or a link, and excepts by one that is negated.
	selects, excepts bool
	// bans is set by a condition that may single out senders: any but a link or a destination.
	bans bool

	// conditions are all that must hold, the protocols and ports among them, unless the entry is opaque.
	conditions []condition
	// opaque is set by a condition that cannot be repeated, such as a rate.
	opaque bool
	// unknownSenders is set if such a condition decides who may connect, or when, as GeoIP does. A rate does not.
	unknownSenders bool
	// verdictMap is the key of an nftables verdict map. Each row ends in a verdict, such as "drop" or "jump lan".
	verdictMap *condition
}

type portRange struct{ first, last uint16 }

// add appends an entry to its chain. One of wetdock's, of whichever owner, only takes up its place.
func (f *firewall) add(e entry) {
	if strings.HasPrefix(e.comment, anyOwner) {
		e = entry{chain: e.chain, id: e.id, comment: e.comment}
	}
	f.chains[e.chain] = append(f.chains[e.chain], e)
}

// match adds a condition other than the protocols and ports that the entry names.
func (e *entry) match(c condition) {
	e.conditions = append(e.conditions, c)
	if c.negated {
		e.excepts = true
		return
	}
	e.selects = true
	e.bans = e.bans || len(c.fields) != 1 || !c.reads(inLink, inLinkType, inLinkGroup, destination)
}

func (e entry) hasProtocol(protocol string) bool {
	return len(e.protocols) == 0 || slices.Contains(e.protocols, protocol)
}

func (e entry) namesPort(r Rule) bool {
	return e.hasProtocol(r.Protocol) && r.Port != 0 &&
		slices.ContainsFunc(e.ports, func(p portRange) bool { return p.first <= r.Port && r.Port <= p.last })
}

// fitsPort reports whether the entry's protocols and ports hold all of r's packets.
func (e entry) fitsPort(r Rule) bool {
	return len(e.ports) == 0 && e.hasProtocol(r.Protocol) || e.namesPort(r)
}

func (e entry) unconditional() bool {
	return !e.selects && !e.excepts && len(e.protocols) == 0 && len(e.ports) == 0
}

// isDefaultFor reports whether the entry catches r's packets without being a decision about them.
func (e entry) isDefaultFor(r Rule) bool {
	return e.unconditional() || r.Internal && !e.selects && e.fitsPort(r)
}

func (f *firewall) mayDrop(e entry) bool {
	return f.verdictsOf(e).hasAny(drop, unknown)
}

// verdictsOf includes those of the chains that the entry leads to. This and the other walks end, since the kernel
// refuses a loop of chains.
func (f *firewall) verdictsOf(e entry) verdictSet {
	if e.target == "" {
		return 1 << e.verdict
	}
	result, known := f.verdicts[e.target]
	if !known {
		for _, inner := range f.chains[e.target] {
			result |= f.verdictsOf(inner)
		}
		f.verdicts[e.target] = result
	}
	return result
}

// onlyDrops reports whether the entry drops, or leads to a chain that drops everything alike.
func (f *firewall) onlyDrops(e entry) bool {
	if e.target == "" {
		return e.verdict == drop
	}
	for _, inner := range f.chains[e.target] {
		if inner.verdict == noVerdict {
			continue
		}
		if !f.onlyDrops(inner) || inner.selects || inner.excepts || len(inner.ports) > 0 {
			return false
		}
		if inner.unconditional() {
			return true
		}
	}
	return false
}

// slot is where an accept belongs: after every explicit rule that may drop or accept, and before the default. A chain
// that only accepts so far may get a rule that drops at any time, as ufw's does. What follows may log the default's packets.
// It may stand before the entry at any index from first to last.
type slot struct {
	chain       string
	first, last int
}

// slots finds each default drop that r's packets can reach from a base chain.
func (f *firewall) slots(base baseChain, r Rule) []slot {
	found, exit, escapes := f.walk(base.name, r)
	if escapes && base.policyDrop && !slices.Contains(found, exit) {
		found = append(found, exit)
	}
	return found
}

// walk also reports whether packets can leave the chain without a verdict, and the last slot before they do.
func (f *firewall) walk(chain string, r Rule) (found []slot, exit slot, escapes bool) {
	entries := f.chains[chain]
	exit = slot{chain: chain}
	for i, e := range entries {
		exit.last = i
		reached := e.isDefaultFor(r)
		certain := reached && !e.excepts
		switch {
		case reached && f.onlyDrops(e):
			return append(found, exit), exit, escapes
		case reached && e.target != "":
			inner, _, returns := f.walk(e.target, r)
			found = append(found, inner...)
			if certain && (!returns || e.verdict == goTo) {
				return found, exit, escapes || returns
			}
		case certain && e.verdict == accept:
			return found, exit, escapes
		case certain && e.verdict == leave:
			return found, exit, true
		case e.verdict == leave:
			escapes = true
		}
		if f.verdictsOf(e).hasAny(accept, drop, unknown) {
			exit.first = i + 1
		}
	}
	exit.last = len(entries)
	return found, exit, true
}

// manages reports whether the operator admits someone to r's port. Who else may come is then not for wetdock to say.
func (f *firewall) manages(r Rule) bool {
	return f.hasInputEntry(func(e entry) bool { return e.namesPort(r) && e.verdict != noVerdict && !f.onlyDrops(e) })
}

// denies reports whether r's port is closed to strangers, and an explicit rule names it: one that drops, or one that
// admits only some. A ban on a few senders does not count.
func (f *firewall) denies(r Rule) bool {
	return f.hasInputEntry(func(e entry) bool { return e.namesPort(r) && e.verdict != noVerdict }) &&
		f.closes(r, func(e entry) bool { return !e.bans && f.onlyDrops(e) })
}

func (f *firewall) hasInputEntry(match func(entry) bool) bool {
	seen := map[string]bool{}
	var search func(chain string) bool
	search = func(chain string) bool {
		if seen[chain] {
			return false
		}
		seen[chain] = true
		return slices.ContainsFunc(f.chains[chain], func(e entry) bool { return match(e) || e.target != "" && search(e.target) })
	}
	return slices.ContainsFunc(f.bases, func(base baseChain) bool { return base.hook == Input && search(base.name) })
}

// closes reports whether an IPv4 stranger could not connect to a program on r's port, or on any port if r has none.
// Of the entries that name the port, those that stops picks count whatever their other conditions are.
func (f *firewall) closes(r Rule, stops func(entry) bool) bool {
	var judge func(chain string) verdict
	judge = func(chain string) verdict {
		for _, e := range f.chains[chain] {
			switch {
			case e.namesPort(r) && stops(e):
				return drop
			case e.selects || !e.fitsPort(r) || e.excepts && !f.onlyDrops(e):
			case e.target != "":
				if v := judge(e.target); v != leave || e.verdict == goTo {
					return v
				}
			case e.verdict != noVerdict:
				return e.verdict
			}
		}
		return leave
	}
	return !f.ipv6 && slices.ContainsFunc(f.bases, func(base baseChain) bool {
		if base.hook != Input {
			return false
		}
		v := judge(base.name)
		return v != accept && (v != leave || base.policyDrop)
	})
}

// permitted leaves out the rules that would open to the network what one of the firewalls keeps from it.
func permitted(rules []Rule, firewalls []*firewall) []Rule {
	closed := func(r Rule) bool {
		return slices.ContainsFunc(firewalls, func(f *firewall) bool { return f.closes(r, f.mayDrop) })
	}
	closedByDefault := closed(Rule{Protocol: "tcp"})
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool {
		switch {
		case r.opensPort():
			return slices.ContainsFunc(firewalls, func(f *firewall) bool { return f.manages(r) })
		case r.Chain != Forward || !r.Translated:
			return false
		case r.Port == 0:
			return closedByDefault
		}
		return !closedByDefault || closed(r) // Without a default that closes, the rules for every port will do.
	})
}

// insertion puts a rule at an index of a chain, counted once the stale entries are gone.
type insertion struct {
	Rule
	tag, chain string
	index      int
	before     string // the id of the entry at that index, if any
}

// changes leave just the needed ones of rules under the owner's tag, each in its slot.
func (f *firewall) changes(owner string, rules []Rule) (stale []entry, fresh []insertion) {
	kept := map[string]map[int]bool{}
	for chain := range f.chains {
		kept[chain] = map[int]bool{}
	}
	for _, r := range rules {
		var slots []slot
		for _, base := range f.bases {
			if base.hook == r.Chain && (!f.ipv6 || r.overIPv6()) {
				slots = append(slots, f.slots(base, r)...)
			}
		}
		tag := r.tag(owner)
		for n, s := range slots {
			at := slices.IndexFunc(f.chains[s.chain][s.first:s.last], func(e entry) bool { return e.comment == tag })
			if at >= 0 {
				kept[s.chain][s.first+at] = true
			} else if !slices.Contains(slots[:n], s) {
				fresh = append(fresh, insertion{Rule: r, tag: tag, chain: s.chain, index: s.first})
			}
		}
	}
	for chain, entries := range f.chains {
		var left []entry
		shifted := make([]int, len(entries)+1) // each index, once the stale entries are gone
		for i, e := range entries {
			if strings.HasPrefix(e.comment, tagPrefix(owner)) && !kept[chain][i] {
				stale = append(stale, e)
			} else {
				left = append(left, e)
			}
			shifted[i+1] = len(left)
		}
		for i := range fresh {
			if in := &fresh[i]; in.chain == chain {
				if in.index = shifted[in.index]; in.index < len(left) {
					in.before = left[in.index].id
				}
			}
		}
	}
	slices.SortStableFunc(fresh, func(a, b insertion) int { return a.index - b.index })
	return stale, fresh
}

func newFirewall(ipv6 bool) *firewall {
	return &firewall{ipv6: ipv6, chains: map[string][]entry{}, verdicts: map[string]verdictSet{}}
}
