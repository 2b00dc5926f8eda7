//go:build linux

package console

import (
	"net/netip"
	"sync"
	"time"

	"k8s.io/utils/lru"
)

// From one source: so many failed sign-ins at once, and then one more every so often.
const (
	attemptBurst = 10
	attemptEvery = 6 * time.Second
	maxSources   = 10_000
)

// attempts limits sign-ins by IPv4 address or IPv6 /64. There is no limit on all together, with which a stranger could lock everyone out.
type attempts struct {
	mu sync.Mutex
	// settled holds, by source, the time at which all its attempts will have been forgotten.
	settled *lru.Cache
}

// allow counts an attempt, unless it is one too many.
func (a *attempts) allow(remote string, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	settled := a.of(remote)
	if settled.Before(now) {
		settled = now
	}
	if settled = settled.Add(attemptEvery); settled.Sub(now) > attemptBurst*attemptEvery {
		return false
	}
	a.settled.Add(sourceOf(remote), settled)
	return true
}

// forgive takes back an attempt that succeeded.
func (a *attempts) forgive(remote string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	settled := a.of(remote)
	a.settled.Add(sourceOf(remote), settled.Add(-attemptEvery))
}

func (a *attempts) of(remote string) time.Time {
	if a.settled == nil {
		a.settled = lru.New(maxSources)
	}
	known, _ := a.settled.Get(sourceOf(remote))
	settled, _ := known.(time.Time)
	return settled
}

func sourceOf(remote string) netip.Prefix {
	from, _ := netip.ParseAddrPort(remote) // All that are unreadable count as one.
	addr := from.Addr().Unmap()
	source, _ := addr.Prefix(min(addr.BitLen(), 64))
	return source
}
