package forwarding

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wetdock/wetdock/internal/linux/nft"
)

// All users share the same chains, since an accept in one chain would not override a drop in another. Each user adds and
// deletes only its own rules, so no lock is needed.
const (
	table      = "wetdock-forwarding"
	guardChain = "not_a_router"
)

// failsafe stops all forwarding while the guard is missing.
var failsafe = nft.Failsafe{Bit: nft.ForwardingBit, Forward: []nft.Selector{{}}}

// Notes encode a Snapshot in the comments of the guard's rules. A user that finds forwarding already on may be the one
// to turn it off, and learns from the notes what to restore.
const (
	noteBoot      = "boot"
	noteRedirects = "accept_redirects"
	noteDefault   = "default"
	noteLink      = "link"
	noteBridge    = "bridge"
)

// noteFailsafe is on the rules that let packets past the failsafe.
const noteFailsafe = "failsafe"

// entry is a rule to load. Its comment will be "USER DIGEST NOTE".
type entry struct{ rule, note string }

// entries returns rules that accept matches, and whatever the host would have forwarded without wetdock. Docker, Podman
// and libvirt, which would have turned forwarding on themselves, are recognised by their bridges.
func (b *Snapshot) entries(matches []string) []entry {
	var entries []entry
	for _, match := range matches {
		entries = append(entries, entry{rule: match + " accept"})
	}
	entries = append(entries, entry{"meta nfproto ipv6 accept", noteBoot + "=" + b.Boot}) // wetdock leaves that setting alone.
	for _, side := range []string{"iif", "oif"} {
		except := ""
		if len(b.HostBridges) > 0 {
			except = fmt.Sprintf(" %s != %s", side, nft.Links(b.HostBridges))
		}
		entries = append(entries, entry{rule: fmt.Sprintf(`meta %skind "bridge"%s accept`, side, except)})
	}
	for _, bridge := range b.HostBridges {
		// With br_netfilter loaded, frames that only cross a bridge traverse this chain too.
		entries = append(entries, entry{fmt.Sprintf("iif %[1]d oif %[1]d accept", bridge), fmt.Sprint(noteBridge, "=", bridge)})
	}
	for _, link := range b.Links {
		entries = append(entries, entry{fmt.Sprintf("iif %d accept", link), fmt.Sprint(noteLink, "=", link)})
	}
	if b.AcceptRedirects {
		entries = append(entries, entry{"continue", noteRedirects})
	}
	if b.Default {
		entries = append(entries, entry{"continue", noteDefault})
	}
	return entries
}

// guard is the shared chain as one user found it.
type guard struct {
	user   string
	own    []nft.LoadedRule
	others map[string][]string // the notes of each other user
}

func readGuard(user string) (guard, error) {
	g := guard{user: user, others: map[string][]string{}}
	rules, err := nft.Rules(table)
	for _, r := range rules {
		switch words := strings.Fields(r.Comment); {
		case len(words) > 0 && words[0] == user:
			g.own = append(g.own, r)
		case len(words) == 3:
			g.others[words[0]] = append(g.others[words[0]], words[2])
		}
	}
	return g, err
}

// inherited returns the snapshot that another user noted in this boot, or nil.
func (g guard) inherited(boot string) *Snapshot {
	for _, notes := range g.others {
		if !slices.Contains(notes, noteBoot+"="+boot) {
			continue
		}
		b := &Snapshot{Boot: boot, AcceptRedirects: slices.Contains(notes, noteRedirects), Default: slices.Contains(notes, noteDefault)}
		for _, note := range notes {
			key, value, _ := strings.Cut(note, "=")
			switch index, err := strconv.Atoi(value); {
			case err == nil && key == noteLink:
				b.Links = append(b.Links, index)
			case err == nil && key == noteBridge:
				b.HostBridges = append(b.HostBridges, index)
			}
		}
		return b
	}
	return nil
}

// othersPassFailsafe reports whether anything would still be forwarded without this user's rules.
func (g guard) othersPassFailsafe() bool {
	for _, notes := range g.others {
		if slices.Contains(notes, noteFailsafe) {
			return true
		}
	}
	return false
}

// replaceOwn replaces the user's rules with entries and the failsafe's rules, in one transaction, unless they already match.
func (g guard) replaceOwn(ctx context.Context, entries []entry) error {
	tag := fmt.Sprintf("%s %.6x", g.user, sha256.Sum256(fmt.Append(nil, entries, failsafe.Chains())))
	var script strings.Builder
	var additions []string
	add := func(chain string, e entry) {
		additions = append(additions, fmt.Sprintf("add rule inet %s %s %s comment %q\n", table, chain, e.rule,
			strings.TrimSpace(tag+" "+e.note)))
	}
	fmt.Fprintf(&script, "add table inet %[1]s\nadd chain inet %[1]s %[2]s { type filter hook forward priority filter; policy drop; }\n",
		table, guardChain)
	for _, e := range entries {
		add(guardChain, e)
	}
	if len(entries) > 0 {
		for _, c := range failsafe.Chains() {
			fmt.Fprintf(&script, "add chain inet %s %s { type %s; }\n", table, c.Name, c.Hook)
			for _, rule := range c.Rules {
				add(c.Name, entry{rule, noteFailsafe})
			}
		}
	}
	if slices.EqualFunc(g.own, additions, func(r nft.LoadedRule, _ string) bool { return strings.HasPrefix(r.Comment, tag) }) {
		return nil
	}
	for _, r := range g.own {
		fmt.Fprintf(&script, "delete rule inet %s %s handle %d\n", table, r.Chain, r.Handle)
	}
	script.WriteString(strings.Join(additions, ""))
	return nft.Run(ctx, script.String())
}
