package hostfirewall

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nft"
)

// convergeBans maintains the table of copied bans, which exists only while there is a ban to copy.
func (m *Manager) convergeBans(ctx context.Context, firewalls []*firewall) error {
	began := time.Now()
	if began.Before(m.setsDue) {
		return nil
	}
	var usesSets, setUnreadable bool
	table := bansTable(m.owner, m.rules, slices.Concat(firewalls, m.inFirewalld), func(f *firewall, c condition) ([]condition, bool) {
		_, wasReadable := m.readable[c.setKey()]
		members, known := m.readSet(ctx, f, c)
		usesSets = true
		setUnreadable = setUnreadable || wasReadable && !known
		return members, known
	})
	m.setsDue = time.Time{}
	if usesSets {
		// A set may hold tens of thousands of addresses. Rereading it may take at most a twentieth of a CPU.
		m.setsDue = began.Add(20*time.Since(began) - time.Second)
	}
	if setUnreadable {
		return nil // The set's bans stay until it can be read again, or Denied has closed their ports.
	}
	if len(table.Chains) > 0 {
		return table.Ensure(ctx)
	}
	if fingerprint, err := nft.Fingerprint(table.Name); err != nil || fingerprint == "" {
		return err
	}
	return nft.Delete(ctx, "inet "+table.Name)
}

// readSet reads a set, and remembers whether it can be copied. Denied needs no more than that, and a set may be huge.
func (m *Manager) readSet(ctx context.Context, f *firewall, c condition) (members []condition, known bool) {
	members, known = f.readSet(ctx, c)
	delete(m.readable, c.setKey())
	kept := slices.Clone(members)
	for i, member := range members {
		if !c.isMap { // A map's members lead to chains, which Denied must follow.
			_, understood := member.alternatives()
			known = known && understood
			kept[i].rows = nil
		}
	}
	if known {
		m.readable[c.setKey()] = kept
	}
	return members, known
}

// Denied returns a function that reports whether the operator has closed or limited a port of the host by an explicit
// rule that the copied bans do not cover. DNAT takes packets past such a rule, so the caller must keep that port closed
// itself. The function reads the firewalls on first use, and leaves it to Ensure to report one that cannot be read.
func (m *Manager) Denied(ctx context.Context) func(protocol string, port uint16) bool {
	read := func(f *firewall, c condition) ([]condition, bool) {
		if members, known := m.readable[c.setKey()]; known {
			return members, true
		}
		return m.readSet(ctx, f, c)
	}
	firewalls := sync.OnceValue(func() (all []translator) {
		generation, _ := nft.Generation()
		found, _ := m.firewalls(ctx, generation)
		for _, f := range slices.Concat(found, m.inFirewalld) {
			all = append(all, newTranslator(f, read))
		}
		return all
	})
	return func(protocol string, port uint16) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		r := Rule{Protocol: protocol, Port: port}
		return slices.ContainsFunc(firewalls(), func(f translator) bool {
			// firewalld has a rule of its own that accepts every translated connection, whichever ports it opens.
			return f.mayBanAnyone(r) || !slices.Contains(m.inFirewalld, f.firewall) && f.denies(r)
		})
	}
}
