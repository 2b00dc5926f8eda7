package balancer

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/edge"
)

// tenant is the cluster that a pass assigns for.
type tenant struct {
	project   string
	byDefault v1.Exposure
	granted   pools
	ranges    []netip.Prefix // its pods' and Services'
}

// assign decides what a Service's record must say, given what it says now. With a refusal, the result is closed
// or lacks a port. It keeps its address all the same, unless the Service has asked for the other kind.
func (b *book) assign(t tenant, who owner, s *corev1.Service, old v1.LoadBalancerSpec) (v1.LoadBalancerSpec, *refusal) {
	r, why := requestOf(s)
	spec := old
	if why == nil {
		if spec, why = b.grant(t, who, r, old); spec.VirtualAddress != "" {
			return spec, why
		}
	}
	spec = old
	spec.VirtualAddress = ""
	if r.exposure != "" && r.exposure != old.Type || b.foreign(who, addrOf(old.Address)) || t.granted.named(old.Pool) == nil {
		spec = v1.LoadBalancerSpec{Cluster: old.Cluster, ClusterID: old.ClusterID, Service: old.Service, ServiceUID: old.ServiceUID, Type: r.exposure}
	}
	return spec, why
}

// grant gives no virtual address unless the load balancer may open.
func (b *book) grant(t tenant, who owner, r request, old v1.LoadBalancerSpec) (spec v1.LoadBalancerSpec, why *refusal) {
	p, why := t.choosePool(r, old)
	if why != nil {
		return spec, why
	}
	address := addrOf(old.Address)
	kept := p.Name == old.Pool && p.span.Contains(address) && cmp.Or(r.address, address) == address && !b.foreign(who, address)
	if !kept {
		if address, why = b.claim(t, who, r, p); why != nil {
			return spec, why
		}
	}
	spec = v1.LoadBalancerSpec{
		Cluster: old.Cluster, ClusterID: old.ClusterID, Service: old.Service, ServiceUID: old.ServiceUID,
		Type: p.Spec.Type, ByDefault: r.exposure == "" && r.pool == "" && !r.address.IsValid(), Pool: p.Name, Address: address.String(),
		SourceRanges: r.sources, HealthCheckPort: r.healthCheckPort, AffinitySeconds: r.affinitySeconds,
		// A port that an edit cannot have must not take down those that work.
		Ports: slices.DeleteFunc(slices.Clone(r.ports), func(port v1.Port) bool { return b.rival(who, address, port) != nil }),
	}
	if why = b.obstacles(who, p, address, r.ports); len(spec.Ports) == 0 {
		return spec, why
	}
	// Another address gets another virtual one, which ends the connections to the old.
	virtual := addrOf(old.VirtualAddress)
	if !kept || b.virtuals[virtual] != who {
		if virtual = b.freeVirtual(string(old.ServiceUID) + spec.Address); !virtual.IsValid() {
			return spec, refuse(reasonLimit, "the service's network has room for no more load balancers; delete one")
		}
	}
	spec.VirtualAddress = virtual.String()
	return spec, why
}

func (t tenant) choosePool(r request, old v1.LoadBalancerSpec) (*pool, *refusal) {
	var p *pool
	switch {
	case r.pool != "":
		if p = t.granted.named(r.pool); p == nil {
			return nil, refuse(reasonNoPool, "the project %s has no pool %.80q; correct the annotation %s, or have the pool created or granted (it has %s)",
				t.project, r.pool, v1.PoolAnnotation, t.poolNames())
		}
		if r.address.IsValid() && !p.span.Contains(r.address) {
			return nil, refuse(reasonOutside, "spec.loadBalancerIP %s is outside the pool %s (%s); correct one of them", r.address, p.Name, p.Spec.Range)
		}
	case r.address.IsValid():
		if p = t.granted.find(func(p pool) bool { return p.span.Contains(r.address) }); p == nil {
			return nil, refuse(reasonOutside, "spec.loadBalancerIP %s is in none of the project's pools; leave it out, or choose one from wetdock pool list", r.address)
		}
	default:
		kind := r.exposure
		if kind == "" && old.ByDefault {
			kind = old.Type // A new default is for new Services: it must neither expose nor move an old one.
		}
		kind = cmp.Or(kind, t.byDefault)
		if p = t.granted.named(old.Pool); p == nil || p.Spec.Type != kind {
			p = t.granted.defaultFor(kind)
		}
		if p == nil {
			return nil, refuse(reasonNoPool, "the project %s has no default %s pool; name one in the annotation %s, or make one with wetdock pool create --default",
				t.project, lower(kind), v1.PoolAnnotation)
		}
	}
	if r.exposure != "" && r.exposure != p.Spec.Type {
		return nil, refuse(reasonAnnotation, "the annotations ask for an %s load balancer, but the Service's pool or loadBalancerIP is of the %s pool %s; correct one of them",
			lower(r.exposure), lower(p.Spec.Type), p.Name)
	}
	return p, nil
}

// claim finds a new address, on which every port is free.
func (b *book) claim(t tenant, who owner, r request, p *pool) (netip.Addr, *refusal) {
	if p.DeletionTimestamp != nil {
		return netip.Addr{}, refuse(reasonNoPool, "the pool %s is being deleted; name another in the annotation %s", p.Name, v1.PoolAnnotation)
	}
	if i := slices.IndexFunc(t.ranges, func(c netip.Prefix) bool { return netipx.RangeOfPrefix(c).Overlaps(p.span) }); i >= 0 {
		return netip.Addr{}, refuse(reasonNoPool, "the pool %s (%s) overlaps the cluster's own range %s; name another in the annotation %s",
			p.Name, p.Spec.Range, t.ranges[i], v1.PoolAnnotation)
	}
	overQuota := refuse(reasonQuota, "the project %s holds all %d addresses that it may have of the pool %s; delete a LoadBalancer Service, or have the pool's quota raised",
		t.project, p.Spec.Quota, p.Name)
	if r.address.IsValid() {
		switch reserved := p.reservedFor(r.address); {
		case b.foreign(who, r.address), reserved != "" && reserved != t.project:
			return netip.Addr{}, refuse(reasonAddressHeld, "%s belongs to another project; choose another spec.loadBalancerIP, or leave it out", r.address)
		case b.host.Spoken(r.address):
			return netip.Addr{}, refuse(reasonAddressHeld, "%s is a gateway, or the first or last address of a network of the host; choose another spec.loadBalancerIP", r.address)
		case !b.withinQuota(who, p, r.address):
			return netip.Addr{}, overQuota
		}
		return r.address, b.obstacles(who, p, r.address, r.ports)
	}
	var why *refusal
	for a := range b.candidates(p) {
		switch {
		case b.foreign(who, a):
		case !b.withinQuota(who, p, a):
			if why = overQuota; !slices.ContainsFunc(b.host.Addresses, func(own edge.LinkAddress) bool { return p.span.Contains(own.Address.Addr()) }) {
				return netip.Addr{}, why // There is no address to share either.
			}
		default:
			obstacle := b.obstacles(who, p, a, r.ports)
			if obstacle == nil {
				return a, nil
			}
			why = cmp.Or(why, obstacle)
		}
	}
	return netip.Addr{}, cmp.Or(why, refuse(reasonPoolEmpty, "the pool %s (%s) has no free address; delete a LoadBalancer Service, name another pool in the annotation %s, or make one with wetdock pool create --default",
		p.Name, p.Spec.Range, v1.PoolAnnotation))
}

func (t tenant) poolNames() string {
	var names []string
	for _, p := range t.granted[:min(len(t.granted), 10)] {
		names = append(names, p.Name)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

func lower(kind v1.Exposure) string { return strings.ToLower(string(kind)) }
