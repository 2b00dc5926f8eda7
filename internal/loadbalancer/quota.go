package loadbalancer

import (
	"net/netip"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// overQuota says why who's project may not hold address as well as its others.
func (b *book) overQuota(t tenant, who owner, p *pool, address netip.Addr) *refusal {
	if p.Spec.Quota > 0 && b.held(who, address, p.span.Contains) >= p.Spec.Quota {
		return refuse(reasonQuota, "the project %s holds all %d addresses that it may have of the pool %s; delete a LoadBalancer Service, or have the pool's quota raised",
			t.project, p.Spec.Quota, p.Name)
	}
	external := func(a netip.Addr) bool { return b.pools.holding(a).kind() == v1.External }
	if t.externalQuota != nil && p.kind() == v1.External && b.held(who, address, external) >= *t.externalQuota {
		return refuse(reasonQuota, "the project %s has reached its quota of external addresses, %d; delete a LoadBalancer Service, make this one internal, "+
			"or have the operator run: wetdock project set %[1]s --external-addresses N", t.project, *t.externalQuota)
	}
	return nil
}

// held counts the addresses, but for one, that the other records of who's project hold.
func (b *book) held(who owner, except netip.Addr, counts func(netip.Addr) bool) (n int32) {
	for a, claims := range b.claims {
		if a != except && slices.ContainsFunc(claims, func(c claim) bool { return c.owner.Namespace == who.Namespace && c.owner != who }) && counts(a) {
			n++
		}
	}
	return n
}
