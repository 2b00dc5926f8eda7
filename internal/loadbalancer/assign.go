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

// assign returns the desired spec of a Service's LoadBalancer object, given the current spec. With a refusal, the load
// balancer is closed or lacks a port. It still keeps its address, unless the Service has asked for the other type.
func (b *allocator) assign(t tenant, key owner, s *corev1.Service, old v1.LoadBalancerSpec) (spec v1.LoadBalancerSpec, refused *refusal) {
	r, refused := requestOf(s)
	var kind v1.Exposure
	if !refused.is(reasonAnnotation) {
		kind = t.kindOf(r, old)
	}
	refused = cmp.Or(refused, t.noRoom)
	if refused == nil {
		spec, refused = b.allocate(t, key, r, kind, old)
	}
	if spec.VirtualAddress == "" {
		spec = old
		if cmp.Or(kind, old.Type) != old.Type || b.heldByOtherProject(key, addrOf(old.Address)) || t.granted.named(old.Pool) == nil {
			spec = v1.LoadBalancerSpec{
				Cluster: old.Cluster, ClusterID: old.ClusterID, Service: old.Service,
				ServiceUID: old.ServiceUID, Type: old.Type, ByDefault: old.ByDefault,
			}
		}
		spec.VirtualAddress = ""
	}
	if kind != "" {
		spec.Type, spec.ByDefault = kind, r.exposure == "" && r.pool == "" && !r.address.IsValid()
	}
	spec.ClosedNodePorts = nodePorts(s)
	return spec, refused
}

// allocate sets a virtual address only if the load balancer may open.
func (b *allocator) allocate(
	t tenant, key owner, r request, kind v1.Exposure, old v1.LoadBalancerSpec,
) (spec v1.LoadBalancerSpec, refused *refusal) {
	p, refused := t.choosePool(r, kind, old)
	if refused != nil {
		return spec, refused
	}
	address := addrOf(old.Address)
	kept := p.Name == old.Pool && p.addrRange.Contains(address) &&
		cmp.Or(r.address, address) == address && !b.heldByOtherProject(key, address)
	if !kept {
		if address, refused = b.allocateAddress(t, key, r, p); refused != nil {
			return spec, refused
		}
	}
	spec = v1.LoadBalancerSpec{
		Cluster: old.Cluster, ClusterID: old.ClusterID, Service: old.Service, ServiceUID: old.ServiceUID,
		Pool: p.Name, Address: address.String(), SourceRanges: r.sources,
		HealthCheckPort: r.healthCheckPort, AffinitySeconds: r.affinitySeconds,
		// An edit that adds an unavailable port must not take down the working ports.
		Ports: slices.DeleteFunc(slices.Clone(r.ports), func(port v1.Port) bool { return b.portHolder(key, address, port) != nil }),
	}
	refused = b.checkPorts(key, p, address, r.ports)
	if len(spec.Ports) == 0 {
		return spec, refused
	}
	// A new address gets a new virtual address, which closes the connections to the old one.
	virtual := addrOf(old.VirtualAddress)
	if !kept || b.virtuals[virtual] != key {
		if virtual = b.freeVirtual(string(old.ServiceUID) + spec.Address); !virtual.IsValid() {
			return spec, refuse(reasonLimit, "the service's network has room for no more load balancers; delete one")
		}
	}
	spec.VirtualAddress = virtual.String()
	return spec, refused
}

// allocateAddress finds a new address on which every requested port is free.
func (b *allocator) allocateAddress(t tenant, key owner, r request, p *pool) (netip.Addr, *refusal) {
	if p.DeletionTimestamp != nil {
		return netip.Addr{}, refuse(reasonNoPool, "the pool %s is being deleted; name another in the annotation %s", p.Name, v1.PoolAnnotation)
	}
	if i := slices.IndexFunc(t.ranges, func(c netip.Prefix) bool { return netipx.RangeOfPrefix(c).Overlaps(p.addrRange) }); i >= 0 {
		return netip.Addr{}, refuse(reasonNoPool, "the pool %s (%s) overlaps the cluster's own range %s; name another in the annotation %s",
			p.Name, p.Spec.Range, t.ranges[i], v1.PoolAnnotation)
	}
	if r.address.IsValid() {
		switch reserved := p.reservedFor(r.address); {
		case b.heldByOtherProject(key, r.address), reserved != "" && reserved != t.project:
			return netip.Addr{}, refuse(reasonAddressHeld, "%s belongs to another project; choose another spec.loadBalancerIP, or leave it out", r.address)
		case b.otherCluster(t.cluster, r.address) != "":
			return netip.Addr{}, refuse(reasonAddressHeld, "%s belongs to the cluster %s, whose addresses may be on another node; choose another spec.loadBalancerIP, or leave it out",
				r.address, b.otherCluster(t.cluster, r.address))
		case b.host.IsUnassignable(r.address):
			return netip.Addr{}, refuse(reasonAddressHeld, "%s is a gateway, or the first or last address of a network of the host; choose another spec.loadBalancerIP", r.address)
		}
		if refused := b.overQuota(t, key, p, r.address); refused != nil {
			return netip.Addr{}, refused
		}
		return r.address, b.checkPorts(key, p, r.address, r.ports)
	}
	if again := r; p.addrRange.Contains(r.published) { // The LoadBalancer object was lost; try to keep the address.
		again.address = r.published
		if a, refused := b.allocateAddress(t, key, again, p); refused == nil {
			return a, nil
		}
	}
	var refused *refusal
	for a := range b.candidates(p) {
		switch overQuota := b.overQuota(t, key, p, a); {
		case b.heldByOtherProject(key, a):
		case overQuota != nil:
			refused = overQuota
			if !slices.ContainsFunc(b.host.Addresses, func(own edge.LinkAddress) bool { return p.addrRange.Contains(own.Address.Addr()) }) {
				return netip.Addr{}, refused // There is no address to share either.
			}
		default:
			conflict := b.checkPorts(key, p, a, r.ports)
			if conflict == nil {
				return a, nil
			}
			refused = cmp.Or(refused, conflict)
		}
	}
	return netip.Addr{}, cmp.Or(refused, refuse(reasonPoolEmpty, "the pool %s (%s) has no free address; delete a LoadBalancer Service, name another pool in the annotation %s, or make one with wetdock pool create --default",
		p.Name, p.Spec.Range, v1.PoolAnnotation))
}
