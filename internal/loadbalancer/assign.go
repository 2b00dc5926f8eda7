package loadbalancer

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/edge"
)

// assign decides what a Service's record must say, given what it says now. With a refusal, the result is closed
// or lacks a port. It keeps its address all the same, unless the Service has asked for the other kind.
func (b *book) assign(t tenant, who owner, s *corev1.Service, old v1.LoadBalancerSpec) (spec v1.LoadBalancerSpec, why *refusal) {
	r, why := requestOf(s)
	var kind v1.Exposure
	if !why.is(reasonAnnotation) {
		kind = t.kindOf(r, old)
	}
	if why == nil {
		spec, why = b.grant(t, who, r, kind, old)
	}
	if spec.VirtualAddress == "" {
		spec = old
		if cmp.Or(kind, old.Type) != old.Type || b.foreign(who, addrOf(old.Address)) || t.granted.named(old.Pool) == nil {
			spec = v1.LoadBalancerSpec{Cluster: old.Cluster, ClusterID: old.ClusterID, Service: old.Service, ServiceUID: old.ServiceUID, Type: old.Type, ByDefault: old.ByDefault}
		}
		spec.VirtualAddress = ""
	}
	if kind != "" {
		spec.Type, spec.ByDefault = kind, r.exposure == "" && r.pool == "" && !r.address.IsValid()
	}
	spec.ClosedNodePorts = nodePorts(s)
	return spec, why
}

// grant gives no virtual address unless the load balancer may open.
func (b *book) grant(t tenant, who owner, r request, kind v1.Exposure, old v1.LoadBalancerSpec) (spec v1.LoadBalancerSpec, why *refusal) {
	p, why := t.choosePool(r, kind, old)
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
		Pool: p.Name, Address: address.String(), SourceRanges: r.sources, HealthCheckPort: r.healthCheckPort, AffinitySeconds: r.affinitySeconds,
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

// claim finds a new address, on which every port is free.
func (b *book) claim(t tenant, who owner, r request, p *pool) (netip.Addr, *refusal) {
	if p.DeletionTimestamp != nil {
		return netip.Addr{}, refuse(reasonNoPool, "the pool %s is being deleted; name another in the annotation %s", p.Name, v1.PoolAnnotation)
	}
	if i := slices.IndexFunc(t.ranges, func(c netip.Prefix) bool { return netipx.RangeOfPrefix(c).Overlaps(p.span) }); i >= 0 {
		return netip.Addr{}, refuse(reasonNoPool, "the pool %s (%s) overlaps the cluster's own range %s; name another in the annotation %s",
			p.Name, p.Spec.Range, t.ranges[i], v1.PoolAnnotation)
	}
	if r.address.IsValid() {
		switch reserved := p.reservedFor(r.address); {
		case b.foreign(who, r.address), reserved != "" && reserved != t.project:
			return netip.Addr{}, refuse(reasonAddressHeld, "%s belongs to another project; choose another spec.loadBalancerIP, or leave it out", r.address)
		case b.otherCluster(t.cluster, r.address) != "":
			return netip.Addr{}, refuse(reasonAddressHeld, "%s belongs to the cluster %s, whose addresses may be on another node; choose another spec.loadBalancerIP, or leave it out",
				r.address, b.otherCluster(t.cluster, r.address))
		case b.host.Spoken(r.address):
			return netip.Addr{}, refuse(reasonAddressHeld, "%s is a gateway, or the first or last address of a network of the host; choose another spec.loadBalancerIP", r.address)
		}
		if why := b.overQuota(t, who, p, r.address); why != nil {
			return netip.Addr{}, why
		}
		return r.address, b.obstacles(who, p, r.address, r.ports)
	}
	if again := r; p.span.Contains(r.published) { // The record was lost, and the address should not be.
		again.address = r.published
		if a, why := b.claim(t, who, again, p); why == nil {
			return a, nil
		}
	}
	var why *refusal
	for a := range b.candidates(p) {
		switch overQuota := b.overQuota(t, who, p, a); {
		case b.foreign(who, a):
		case overQuota != nil:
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
