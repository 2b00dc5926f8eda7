package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"go4.org/netipx"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// noDeepCopy makes a list share its items with the cache. The items must not be changed.
var noDeepCopy = client.UnsafeDisableDeepCopy

// Plan holds the objects from which the edge's load balancers are derived.
type Plan struct {
	Clusters  []v1.Cluster
	Pools     []v1.AddressPool
	Balancers []v1.LoadBalancer
	Rules     []v1.FirewallRule
}

// ReadPlan returns objects that belong to the cache.
func ReadPlan(ctx context.Context, from client.Reader) (Plan, error) {
	var (
		clusters  v1.ClusterList
		pools     v1.AddressPoolList
		balancers v1.LoadBalancerList
		rules     v1.FirewallRuleList
	)
	err := errors.Join(from.List(ctx, &clusters, noDeepCopy), from.List(ctx, &pools, noDeepCopy),
		from.List(ctx, &balancers, noDeepCopy), from.List(ctx, &rules, noDeepCopy))
	return Plan{clusters.Items, pools.Items, balancers.Items, rules.Items}, err
}

// Edge returns the services that the edge must open, and the pools' ranges. A LoadBalancer that does not match its pool
// or cluster opens nothing.
func (p Plan) Edge(network netip.Prefix) (services []edge.Service, ranges []netipx.IPRange) {
	ps := acceptedPools(p.Pools)
	f := newFirewall(p.Rules)
	virtuals := ipam.BalancingOf(network).Virtual
	for _, pool := range ps {
		if !pool.local.IsValid() {
			ranges = append(ranges, pool.addrRange)
		}
	}
	blocks := map[owner]netip.Prefix{} // by project and id
	for i := range p.Clusters {
		if r, err := management.RangesOf(&p.Clusters[i]); err == nil && p.Clusters[i].DeletionTimestamp == nil {
			blocks[owner{Namespace: p.Clusters[i].Namespace, Name: p.Clusters[i].Status.ID}] = r.Nodes
		}
	}
	taken := make(map[netip.Addr]bool, len(p.Balancers))
	for _, lb := range oldestFirst(p.Balancers) {
		s := edge.Service{
			Address: addrOf(lb.Spec.Address), Virtual: addrOf(lb.Spec.VirtualAddress),
			Block: blocks[owner{Namespace: lb.Namespace, Name: lb.Spec.ClusterID}],
		}
		pool := ps.named(lb.Spec.Pool)
		if pool == nil || !pool.GrantedTo(lb.Namespace) || pool.Spec.Type != lb.Spec.Type || !pool.addrRange.Contains(s.Address) ||
			!s.Block.IsValid() || !virtuals.Contains(s.Virtual) || taken[s.Virtual] {
			continue
		}
		s.Local = pool.local
		s.Internal = !lb.Spec.AdmitsAnyLink()
		s.Via = pool.Spec.Via
		taken[s.Virtual] = true
		for _, port := range lb.Spec.Ports {
			sources, _ := f.allowedSources(lb, port)
			s.Ports = append(s.Ports, edge.OpenPort{Port: edgePort(port), Sources: sources})
		}
		services = append(services, s)
	}
	return services, ranges
}

// Internal returns, in a stable order, what a cluster's joined machines must not expose to their neighbours.
func (p Plan) Internal(c *v1.Cluster) (internal agentapi.Internal) {
	for _, pool := range acceptedPools(p.Pools).grantedTo(c.Namespace) {
		internal.Ranges = append(internal.Ranges, pool.addrRange)
	}
	for i := range p.Balancers {
		if lb := &p.Balancers[i]; lb.Namespace == c.Namespace && lb.Spec.ClusterID == c.Status.ID {
			for _, port := range lb.Spec.ClosedNodePorts {
				if port := edgePort(port); port.UDP {
					internal.UDPPorts = append(internal.UDPPorts, port.Number)
				} else {
					internal.TCPPorts = append(internal.TCPPorts, port.Number)
				}
			}
		}
	}
	slices.Sort(internal.UDPPorts)
	slices.Sort(internal.TCPPorts)
	return internal
}

// routerBackends returns the nodes and virtual services of one cluster's router, in a stable order.
func routerBackends(machines []v1.Machine, balancers []v1.LoadBalancer) (nodes []dataplane.Node, services []dataplane.Service) {
	for i := range machines {
		m := &machines[i]
		address, _ := management.AddressesOf(m)
		state := m.Annotations[v1.BalancingAnnotation]
		nodes = append(nodes, dataplane.Node{
			Name: m.Spec.NodeName, Address: address, Joined: m.Spec.Type == v1.MachineJoined,
			Draining: state == v1.BalancingDraining || m.Leaving(), Excluded: state == v1.BalancingExcluded,
		})
	}
	for i := range balancers {
		spec := &balancers[i].Spec
		s := dataplane.Service{
			Virtual: addrOf(spec.VirtualAddress), Published: addrOf(spec.Address),
			HealthCheckPort: uint16(spec.HealthCheckPort), AffinitySeconds: spec.AffinitySeconds,
		}
		if s.Virtual.Is4() && s.Published.Is4() {
			services = append(services, s)
		}
	}
	slices.SortFunc(services, func(a, b dataplane.Service) int {
		return cmp.Or(a.Virtual.Compare(b.Virtual), a.Published.Compare(b.Published))
	})
	return nodes, services
}
