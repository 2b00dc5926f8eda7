package loadbalancer

import (
	"cmp"
	"net/netip"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// tenant is the cluster for which a reconciliation assigns addresses.
type tenant struct {
	project, cluster string
	byDefault        v1.Exposure
	granted          pools
	ranges           []netip.Prefix // the cluster's pod and Service ranges
	// externalQuota is the most addresses that the project may hold in all external pools. Nil is no limit.
	externalQuota *int32
	// noRoom is set if the service's network has no addresses left for the cluster's router.
	noRoom *refusal
}

// kindOf returns the type of load balancer, or "" if the Service names a pool or an address of unknown type.
func (t tenant) kindOf(r request, old v1.LoadBalancerSpec) v1.Exposure {
	switch {
	case r.exposure != "":
		return r.exposure
	case r.pool != "":
		return t.granted.named(r.pool).kind()
	case r.address.IsValid():
		return t.granted.containing(r.address).kind()
	case old.ByDefault:
		return old.Type // A new default is for new Services: it must neither expose nor move an old one.
	case old.Type == "" && t.granted.containing(r.published).kind() == v1.Internal:
		return v1.Internal // Someone has deleted its LoadBalancer object.
	}
	return t.byDefault
}

func (t tenant) choosePool(r request, kind v1.Exposure, old v1.LoadBalancerSpec) (*pool, *refusal) {
	var p *pool
	switch {
	case r.pool != "":
		if p = t.granted.named(r.pool); p == nil {
			return nil, refuse(reasonNoPool, "the project %s has no pool %.80q that gives addresses (it has %[4]s); correct the annotation %[3]s, or see in wetdock pool list whether that pool exists, is ready and is granted",
				t.project, r.pool, v1.PoolAnnotation, t.poolNames())
		}
		if r.address.IsValid() && !p.addrRange.Contains(r.address) {
			return nil, refuse(reasonOutside, "spec.loadBalancerIP %s is outside the pool %s (%s); correct one of them", r.address, p.Name, p.Spec.Range)
		}
	case r.address.IsValid():
		if p = t.granted.containing(r.address); p == nil {
			return nil, refuse(reasonOutside, "spec.loadBalancerIP %s is in none of the project's pools; leave it out, or choose one from wetdock pool list", r.address)
		}
	default:
		if p = cmp.Or(t.granted.named(old.Pool), t.granted.containing(r.published)); p.kind() != kind {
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

func (t tenant) poolNames() string {
	var names []string
	for _, p := range t.granted[:min(len(t.granted), 10)] {
		names = append(names, p.Name)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

func lower(kind v1.Exposure) string { return strings.ToLower(string(kind)) }
