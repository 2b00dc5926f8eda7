package accepts

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/ipam"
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
		copier := banCopier{firewall: f, table: &t, names: map[banChain]string{}}
		sets := map[string]func() ([]netipx.IPRange, bool){}
		copier.members = func(name string) ([]netipx.IPRange, bool) {
			if sets[name] == nil {
				usesSets = true
				sets[name] = sync.OnceValues(func() ([]netipx.IPRange, bool) { return f.readSet(ctx, name) })
			}
			return sets[name]()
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
	table   *nft.Table
	names   map[banChain]string // of the copies
	members func(set string) ([]netipx.IPRange, bool)
}

// sourced reports whether a drop by the entry is a ban. A chain that also admits the senders is their zone, and its
// drop is a default.
func (c banCopier) sourced(chain banChain, e entry) bool {
	return chain.sourced || len(e.sources) > 0 && !c.verdictsOf(e).hasAny(accept)
}

// bans reports whether the chain, or one that it leads to, drops some senders.
func (c banCopier) bans(chain banChain) bool {
	return slices.ContainsFunc(c.chains[chain.name], func(e entry) bool {
		if !e.copyable() || !c.mayDrop(e) {
			return false
		}
		e = e.withSenders(c.members)
		sourced := c.sourced(chain, e)
		return e.copyable() && (e.target == "" && sourced || e.target != "" && c.bans(banChain{e.target, sourced}))
	})
}

// copy returns the name of the chain's copy.
func (c banCopier) copy(chain banChain) string {
	if name, done := c.names[chain]; done {
		return name
	}
	var rules []string
	for _, e := range c.chains[chain.name] {
		e = e.withSenders(c.members)
		sourced := c.sourced(chain, e)
		switch {
		// Whom it spares cannot be told, so it spares all that it may. A ban must never hit a client that the operator admits.
		case e.unknownSenders && e.writable() && e.verdict == leave:
			rules = append(rules, e.beforeDNAT()+"return")
		case e.unknownSenders && e.writable() && c.verdictsOf(e).hasAny(accept):
			rules = append(rules, e.beforeDNAT()+"accept")
		case !e.copyable():
		case e.target != "":
			verb := map[verdict]string{jump: "jump ", goTo: "goto "}[e.verdict]
			rules = append(rules, e.beforeDNAT()+verb+c.copy(banChain{e.target, sourced}))
		case e.verdict == accept:
			rules = append(rules, e.beforeDNAT()+"accept")
		case e.verdict == leave:
			rules = append(rules, e.beforeDNAT()+"return")
		case sourced: // Any other drop is a default or closes a port, which is for Keeper.Denied to judge.
			rules = append(rules, e.beforeDNAT()+"drop")
		}
	}
	name := fmt.Sprint("input_", len(c.table.Chains))
	c.names[chain] = name
	c.table.Chains = append(c.table.Chains, nft.Chain{Name: name, Rules: rules})
	return name
}

var plainLink = regexp.MustCompile(`^(\w[\w.-]{0,13}[\w.*-]?)?$`)

// copyable reports whether the entry decides something, on conditions that are all known and safe to write.
func (e entry) copyable() bool {
	return e.verdict != noVerdict && !e.opaque && e.writable()
}

// writable reports whether the conditions that are known are safe to write, and can hold for a Service.
func (e entry) writable() bool {
	return plainLink.MatchString(e.link) && (len(e.protocols) == 0 || len(e.portProtocols()) > 0)
}

// portProtocols leaves out the protocols that no Service has.
func (e entry) portProtocols() []string {
	return slices.DeleteFunc([]string{"tcp", "udp", "sctp"}, func(p string) bool { return !e.hasProtocol(p) })
}

// beforeDNAT writes the entry's conditions for the address and port that the client asked for.
func (e entry) beforeDNAT() string {
	var b strings.Builder
	if e.link != "" {
		fmt.Fprintf(&b, "iifname %q ", e.link)
	}
	if len(e.sources) > 0 {
		fmt.Fprintf(&b, "ip saddr %s ", addressSet(e.sources))
	}
	if len(e.destinations) > 0 {
		fmt.Fprintf(&b, "ct original ip daddr %s ", addressSet(e.destinations))
	}
	if len(e.protocols)+len(e.ports) > 0 {
		fmt.Fprintf(&b, "meta l4proto %s ", setOf(e.portProtocols()))
	}
	if len(e.ports) > 0 {
		var ports []string
		for _, p := range e.ports {
			ports = append(ports, nft.Ports(p.first, p.last))
		}
		fmt.Fprintf(&b, "ct original proto-dst %s ", setOf(ports))
	}
	return b.String()
}

func addressSet(ranges []netipx.IPRange) string {
	texts := make([]string, len(ranges))
	for i, r := range ranges {
		texts[i] = ipam.FormatRange(r)
	}
	return setOf(texts)
}

func setOf(items []string) string {
	if len(items) == 1 {
		return items[0] // A set for each of thousands of bans would be slow to load.
	}
	return "{ " + strings.Join(items, ", ") + " }"
}
