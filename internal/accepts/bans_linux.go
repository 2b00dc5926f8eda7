package accepts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/nft"
)

// bansTable repeats the firewalls' input rules that drop a sender, such as "ufw deny from". To a client, a load balancer
// or a node port is a port of the host, but DNAT leads its packets past the input chains.
//
// The table has no chains if there is nothing to repeat. usesSets tells that it depends on the members of named sets.
func bansTable(ctx context.Context, owner string, rules []Rule, firewalls []*firewall) (t nft.Table, usesSets bool) {
	t = nft.Table{Name: "wetdock-bans-" + owner}
	var exempt, guarded, ports []string
	for _, r := range rules {
		switch {
		case r.forwardsFromNetwork() && r.Out != "":
			guarded = append(guarded, fmt.Sprintf("oifname %q", r.Out))
		case r.forwardsFromNetwork():
			ports = append(ports, fmt.Sprintf("meta l4proto %s ct original proto-dst %d", r.Protocol, r.Port))
		case r.Chain != Forward || r.Established:
		// A ban on a private network is not meant for the cluster's own addresses in it.
		case r.In != "":
			exempt = append(exempt, fmt.Sprintf("iifname %q accept", r.In))
		case r.Source.IsValid():
			exempt = append(exempt, fmt.Sprintf("ip saddr %v accept", r.Source))
		}
	}
	if len(guarded) == 0 {
		guarded = ports // Only a pod network plugin of the user's knows which links they lead to.
	}
	if len(guarded) == 0 {
		return t, false
	}
	for _, f := range firewalls {
		copier := banCopier{firewall: f, table: &t, names: map[banChain]string{}, sets: map[string]translation{}, admitting: map[string]bool{}}
		copier.read = func(c condition) ([]condition, bool) {
			usesSets = true
			return f.readSet(ctx, c)
		}
		for _, base := range f.bases {
			if f.ipv6 || base.hook != Input || !copier.bans(banChain{name: base.name}) {
				continue
			}
			entrance := slices.Concat([]string{"meta nfproto ipv6 accept", "ct state != new accept", "ct status & dnat == 0 accept"}, exempt)
			for _, match := range guarded {
				entrance = append(entrance, match+" goto "+copier.copy(banChain{name: base.name}))
			}
			// Each has a hook of its own, since an accept ends only that one.
			t.Chains = append(t.Chains, nft.Chain{Name: fmt.Sprint("forward_", len(t.Chains)), Hook: "filter hook forward priority filter - 1", Rules: entrance})
		}
	}
	return t, usesSets
}

// banChain is a firewall's chain, and whether a rule on the way to it has named the senders.
type banChain struct {
	name    string
	sourced bool
}

// banCopier copies chains in their order, so that a sender whom an earlier rule admits is admitted here too.
type banCopier struct {
	*firewall
	table     *nft.Table
	names     map[banChain]string // of the copies
	read      func(condition) (members []condition, known bool)
	sets      map[string]translation // caches translateCondition
	admitting map[string]bool        // caches admits, by chain
}

// sourced reports whether a drop by the entry is a ban. A chain that also admits the senders is their zone, and its
// drop is a default.
func (c banCopier) sourced(chain banChain, e translatedEntry) bool {
	return chain.sourced || e.namesSenders && !c.admits(e.entry)
}

// admits reports whether the entry, or a chain that it leads to, accepts anything.
func (c banCopier) admits(e entry) bool {
	if e.target == "" {
		return e.verdict == accept
	}
	if _, known := c.admitting[e.target]; !known {
		c.admitting[e.target] = slices.ContainsFunc(c.entries(e.target), c.admits)
	}
	return c.admitting[e.target]
}

// bans reports whether the chain, or one that it leads to, drops some senders.
func (c banCopier) bans(chain banChain) bool {
	return slices.ContainsFunc(c.entries(chain.name), func(original entry) bool {
		if original.opaque || !c.mayDrop(original) {
			return false
		}
		e := c.translate(original)
		sourced := c.sourced(chain, e)
		return !e.opaque && len(e.matches) > 0 && (e.verdict == drop && sourced || e.target != "" && c.bans(banChain{e.target, sourced}))
	})
}

// copy returns the name of the chain's copy.
func (c banCopier) copy(chain banChain) string {
	if name, done := c.names[chain]; done {
		return name
	}
	var rules []string
	for _, original := range c.entries(chain.name) {
		if original.verdict == noVerdict {
			continue
		}
		e := c.translate(original)
		statement := c.statement(chain, e)
		if statement == "" {
			continue
		}
		if len(e.exceptions) > 0 {
			statement = "jump " + c.addChain(append(product(e.exceptions, []string{"return"}), statement))
		}
		rules = append(rules, product(e.matches, []string{statement})...)
	}
	c.names[chain] = c.addChain(rules)
	return c.names[chain]
}

// statement is what the entry's copy does. It is empty if there is to be no copy.
func (c banCopier) statement(chain banChain, e translatedEntry) string {
	maySpare := e.unknownSenders || e.opaque && e.namesSenders
	switch sourced := c.sourced(chain, e); {
	case len(e.matches) == 0:
	// Whom it spares cannot be told, so it spares all that it may. A ban must never hit a client that the operator admits.
	case maySpare && e.verdict == leave:
		return "return"
	case maySpare && c.admits(e.entry):
		return "accept"
	case e.opaque:
	case e.target != "":
		return map[verdict]string{jump: "jump ", goTo: "goto "}[e.verdict] + c.copy(banChain{e.target, sourced})
	case e.verdict == accept:
		return "accept"
	case e.verdict == leave:
		return "return"
	case e.verdict == drop && sourced: // Any other drop is a default or closes a port, which is for Keeper.Denied to judge.
		return "drop"
	}
	return ""
}

func (c banCopier) addChain(rules []string) (name string) {
	name = fmt.Sprint("input_", len(c.table.Chains))
	c.table.Chains = append(c.table.Chains, nft.Chain{Name: name, Rules: rules})
	return name
}

// entries lists a chain, with one entry for each verdict of a verdict map.
func (c banCopier) entries(chain string) (all []entry) {
	for _, e := range c.chains[chain] {
		if e.verdictMap == nil || e.opaque {
			all = append(all, e)
			continue
		}
		members, known := c.members(*e.verdictMap)
		if !known {
			all = append(all, entry{verdict: accept, conditions: e.conditions, opaque: true, unknownSenders: true})
		}
		keys := map[string][][]string{}
		for _, member := range members {
			for _, row := range member.rows {
				last := len(row) - 1
				keys[row[last]] = append(keys[row[last]], row[:last])
			}
		}
		for _, statement := range slices.Sorted(maps.Keys(keys)) {
			kind, target, _ := strings.Cut(statement, " ")
			key := condition{fields: e.verdictMap.fields, rows: keys[statement]}
			all = append(all, entry{verdict: nftVerdicts[kind], target: target, conditions: append(slices.Clip(e.conditions), key)})
		}
	}
	return all
}
