package hostfirewall

import (
	"fmt"
	"slices"

	"github.com/wetdock/wetdock/internal/linux/nft"
)

// bansTable copies the firewalls' input rules that drop a source, such as "ufw deny from". To a client, a load balancer
// or a node port is a port of the host, but DNAT takes its packets past the input chains.
//
// The table has no chains if there is nothing to copy.
func bansTable(owner string, rules []Rule, firewalls []*firewall, read membersFunc) nft.Table {
	t := nft.Table{Name: "wetdock-bans-" + owner}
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
		guarded = ports // Only the user's own pod network plugin knows which links these ports lead to.
	}
	if len(guarded) == 0 {
		return t
	}
	for _, f := range firewalls {
		copier := banCopier{translator: newTranslator(f, read), table: &t, names: map[banChain]string{}}
		for _, base := range f.bases {
			if f.ipv6 || base.hook != Input || !copier.bans(banChain{name: base.name}) {
				continue
			}
			hookRules := slices.Concat([]string{"meta nfproto ipv6 accept", "ct state != new accept", "ct status & dnat == 0 accept"}, exempt)
			for _, match := range guarded {
				hookRules = append(hookRules, match+" goto "+copier.copy(banChain{name: base.name}))
			}
			// Each copy has its own hook, because an accept ends only that hook.
			t.Chains = append(t.Chains, nft.Chain{
				Name: fmt.Sprint("forward_", len(t.Chains)), Hook: "filter hook forward priority filter - 1", Rules: hookRules,
			})
		}
	}
	return t
}

// banChain is a firewall's chain, and whether a rule on the way to it has matched on sources.
type banChain struct {
	name    string
	sourced bool
}

// banCopier copies chains in their order, so that a source that an earlier rule admits is admitted here too.
type banCopier struct {
	translator
	table *nft.Table
	names map[banChain]string // of the copies
}

// sourced reports whether a drop by the entry is a ban. A chain that also admits the sources is their zone, and its drop
// is a default.
func (c banCopier) sourced(chain banChain, e translatedEntry) bool {
	return chain.sourced || e.namesSources && !c.admits(e.entry)
}

// bans reports whether the chain, or one that it leads to, drops some sources.
func (c banCopier) bans(chain banChain) bool {
	return slices.ContainsFunc(c.entries(chain.name), func(original entry) bool {
		if !c.mayDrop(original) {
			return false
		}
		e := c.translate(original)
		sourced := c.sourced(chain, e)
		if e.opaque {
			return c.statement(chain, e) == "drop"
		}
		return len(e.matches) > 0 && (e.verdict == drop && sourced || e.target != "" && c.bans(banChain{e.target, sourced}))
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

// statement returns the verdict statement of the entry's copy, or "" if the entry is not copied.
func (c banCopier) statement(chain banChain, e translatedEntry) string {
	switch sourced := c.sourced(chain, e); {
	case len(e.matches) == 0:
	// The entry's exact sources are unknown, so the copy drops all that it names. If it names none, Manager.Denied closes its ports.
	case e.unknownSources && c.mayDrop(e.entry) && (e.namesSources || chain.sourced):
		return "drop"
	case e.unknownSources: // For the same reason, the copy exempts no source.
	// A source that is admitted at some rate, or with some flags, counts as admitted.
	case e.opaque && e.namesSources && e.verdict == returnVerdict:
		return "return"
	case e.opaque && e.namesSources && c.admits(e.entry):
		return "accept"
	case e.opaque:
	case e.target != "":
		return map[verdict]string{jump: "jump ", goTo: "goto "}[e.verdict] + c.copy(banChain{e.target, sourced})
	case e.verdict == accept:
		return "accept"
	case e.verdict == returnVerdict:
		return "return"
	case e.verdict == drop && sourced: // Any other drop is a default or closes a port, which Manager.Denied handles.
		return "drop"
	}
	return ""
}

func (c banCopier) addChain(rules []string) (name string) {
	name = fmt.Sprint("input_", len(c.table.Chains))
	c.table.Chains = append(c.table.Chains, nft.Chain{Name: name, Rules: rules})
	return name
}
