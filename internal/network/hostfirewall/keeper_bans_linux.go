package hostfirewall

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nft"
)

// convergeBans keeps a table only while there is a ban to repeat.
func (k *Keeper) convergeBans(ctx context.Context, firewalls []*firewall) error {
	began := time.Now()
	if began.Before(k.setsDue) {
		return nil
	}
	var usesSets, lostASet bool
	table := bansTable(k.owner, k.rules, slices.Concat(firewalls, k.inFirewalld), func(f *firewall, c condition) ([]condition, bool) {
		_, wasReadable := k.readable[c.setKey()]
		members, known := k.readSet(ctx, f, c)
		usesSets, lostASet = true, lostASet || wasReadable && !known
		return members, known
	})
	k.setsDue = time.Time{}
	if usesSets {
		// A set may hold tens of thousands of addresses. Following it takes a twentieth of a CPU at most.
		k.setsDue = began.Add(20*time.Since(began) - time.Second)
	}
	if lostASet {
		return nil // Its bans stay until it is read again, or Denied has closed their ports.
	}
	if len(table.Chains) > 0 {
		return table.Ensure(ctx)
	}
	if fingerprint, err := nft.Fingerprint(table.Name); err != nil || fingerprint == "" {
		return err
	}
	return nft.Delete(ctx, "inet "+table.Name)
}

// readSet notes whether the set can be repeated. That is all that Denied needs of it, and a set may be huge.
func (k *Keeper) readSet(ctx context.Context, f *firewall, c condition) (members []condition, known bool) {
	members, known = f.readSet(ctx, c)
	delete(k.readable, c.setKey())
	kept := slices.Clone(members)
	for i, member := range members {
		if !c.isMap { // A map's members lead to chains, which Denied must follow.
			_, understood := member.alternatives()
			known, kept[i].rows = known && understood, nil
		}
	}
	if known {
		k.readable[c.setKey()] = kept
	}
	return members, known
}

// Denied returns a test of whether the operator has closed a port of the host, or limited it, by an explicit rule that
// the copied bans do not cover. DNAT leads packets past such a rule, so the caller must leave that port closed itself.
// The test reads the firewalls when it is first used, and leaves it to Ensure to report one that cannot be read.
func (k *Keeper) Denied(ctx context.Context) func(protocol string, port uint16) bool {
	read := func(f *firewall, c condition) ([]condition, bool) {
		if members, known := k.readable[c.setKey()]; known {
			return members, true
		}
		return k.readSet(ctx, f, c)
	}
	firewalls := sync.OnceValue(func() (all []translator) {
		generation, _ := nft.Generation()
		found, _ := k.firewalls(ctx, generation)
		for _, f := range slices.Concat(found, k.inFirewalld) {
			all = append(all, newTranslator(f, read))
		}
		return all
	})
	return func(protocol string, port uint16) bool {
		k.mu.Lock()
		defer k.mu.Unlock()
		r := Rule{Protocol: protocol, Port: port}
		return slices.ContainsFunc(firewalls(), func(f translator) bool {
			// firewalld has a rule of its own that accepts every translated connection, whichever ports it opens.
			return f.mayBanAnyone(r) || !slices.Contains(k.inFirewalld, f.firewall) && f.denies(r)
		})
	}
}
