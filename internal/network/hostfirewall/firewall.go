package hostfirewall

import (
	"context"
	"slices"
	"strings"
)

// firewall is a table of iptables or nftables, reduced to what decides where an accept belongs.
type firewall struct {
	ipv6   bool // the table is for IPv6 only
	bases  []baseChain
	chains map[string][]entry
	// write deletes entries and then inserts accepts, in one transaction.
	write   func(ctx context.Context, stale []entry, added []insertion) error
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
	returnVerdict // a return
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
	// bans is set by a condition that may single out sources: any but a link or a destination.
	bans bool

	// conditions are all that must hold, the protocols and ports among them, unless the entry is opaque.
	conditions []condition
	// opaque is set by a condition that cannot be copied, such as a rate.
	opaque bool
	// unknownSources is set if such a condition decides who may connect, or when, as GeoIP does. A rate does not.
	unknownSources bool
	// verdictMap is the key of an nftables verdict map. Each row ends in a verdict, such as "drop" or "jump lan".
	verdictMap *condition
}

type portRange struct{ first, last uint16 }

// add appends an entry to its chain. A wetdock entry, of any owner, keeps only its position and identity.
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

// verdictsOf includes the verdicts of the chains that the entry leads to. This walk and the others terminate, because
// the kernel refuses a loop of chains.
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
// that only accepts so far may get a rule that drops at any time, as ufw's does. The rules after the slot may log the
// default's packets. The accept may stand before the entry at any index from first to last.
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

// walk finds the slots from one chain on. It also reports whether packets can leave the chain without a verdict, and the
// last slot before they do.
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
		case certain && e.verdict == returnVerdict:
			return found, exit, true
		case e.verdict == returnVerdict:
			escapes = true
		}
		if f.verdictsOf(e).hasAny(accept, drop, unknown) {
			exit.first = i + 1
		}
	}
	exit.last = len(entries)
	return found, exit, true
}

// manages reports whether the operator admits some source to r's port. wetdock then must not admit others.
func (f *firewall) manages(r Rule) bool {
	return f.hasInputEntry(func(e entry) bool { return e.namesPort(r) && e.verdict != noVerdict && !f.onlyDrops(e) })
}

// denies reports whether r's port is closed to unknown clients, and an explicit rule names it: one that drops, or one
// that admits only some. A ban on a few sources does not count.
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

// closes reports whether an unknown IPv4 client could not connect to a listener on r's port, or on any port if r has
// none. An entry that names the port and satisfies stops counts as a drop, whatever its other conditions are.
func (f *firewall) closes(r Rule, stops func(entry) bool) bool {
	var evaluate func(chain string) verdict
	evaluate = func(chain string) verdict {
		for _, e := range f.chains[chain] {
			switch {
			case e.namesPort(r) && stops(e):
				return drop
			case e.selects || !e.fitsPort(r) || e.excepts && !f.onlyDrops(e):
			case e.target != "":
				if v := evaluate(e.target); v != returnVerdict || e.verdict == goTo {
					return v
				}
			case e.verdict != noVerdict:
				return e.verdict
			}
		}
		return returnVerdict
	}
	return !f.ipv6 && slices.ContainsFunc(f.bases, func(base baseChain) bool {
		if base.hook != Input {
			return false
		}
		v := evaluate(base.name)
		return v != accept && (v != returnVerdict || base.policyDrop)
	})
}

// permitted leaves out the rules that would open to the network what one of the firewalls closes.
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
		return !closedByDefault || closed(r) // Without a default drop, the rules for all ports are enough.
	})
}

// insertion puts a rule at an index of a chain, counted after the stale entries are deleted.
type insertion struct {
	Rule
	tag, chain string
	index      int
	before     string // the id of the entry at that index, if any
}

// changes returns the edits that leave only the needed rules under the owner's tag, each in its slot.
func (f *firewall) changes(owner string, rules []Rule) (stale []entry, added []insertion) {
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
				added = append(added, insertion{Rule: r, tag: tag, chain: s.chain, index: s.first})
			}
		}
	}
	for chain, entries := range f.chains {
		var left []entry
		shifted := make([]int, len(entries)+1) // each index after the stale entries are deleted
		for i, e := range entries {
			if strings.HasPrefix(e.comment, tagPrefix(owner)) && !kept[chain][i] {
				stale = append(stale, e)
			} else {
				left = append(left, e)
			}
			shifted[i+1] = len(left)
		}
		for i := range added {
			if in := &added[i]; in.chain == chain {
				in.index = shifted[in.index]
				if in.index < len(left) {
					in.before = left[in.index].id
				}
			}
		}
	}
	slices.SortStableFunc(added, func(a, b insertion) int { return a.index - b.index })
	return stale, added
}

func newFirewall(ipv6 bool) *firewall {
	return &firewall{ipv6: ipv6, chains: map[string][]entry{}, verdicts: map[string]verdictSet{}}
}
