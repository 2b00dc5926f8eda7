package loadbalancer

import (
	"net/netip"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// overQuota returns a refusal if holding one more address would put the owner's project over a quota.
func (b *allocator) overQuota(t tenant, key owner, p *pool, address netip.Addr) *refusal {
	if p.Spec.Quota > 0 && b.countHeld(key, address, p.addrRange.Contains) >= p.Spec.Quota {
		return refuse(reasonQuota, "the project %s holds all %d addresses that it may have of the pool %s; delete a LoadBalancer Service, or have the pool's quota raised",
			t.project, p.Spec.Quota, p.Name)
	}
	external := func(a netip.Addr) bool { return b.pools.containing(a).kind() == v1.External }
	if t.externalQuota != nil && p.kind() == v1.External && b.countHeld(key, address, external) >= *t.externalQuota {
		return refuse(reasonQuota, "the project %s has reached its quota of external addresses, %d; delete a LoadBalancer Service, make this one internal, "+
			"or have the operator run: wetdock project set %[1]s --external-addresses N", t.project, *t.externalQuota)
	}
	return nil
}

// countHeld counts the addresses that the other LoadBalancers of the owner's project hold, leaving out except.
func (b *allocator) countHeld(key owner, except netip.Addr, counts func(netip.Addr) bool) (n int32) {
	for a, claims := range b.claims {
		if a != except && slices.ContainsFunc(claims, func(c claim) bool {
			return c.owner.Namespace == key.Namespace && c.owner != key
		}) && counts(a) {
			n++
		}
	}
	return n
}
