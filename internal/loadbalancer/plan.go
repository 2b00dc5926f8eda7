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

// shared makes a list share its items with the cache. They must not be changed.
var shared = client.UnsafeDisableDeepCopy

// Plan is the records that the edge's load balancers follow from.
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
	err := errors.Join(from.List(ctx, &clusters, shared), from.List(ctx, &pools, shared), from.List(ctx, &balancers, shared), from.List(ctx, &rules, shared))
	return Plan{clusters.Items, pools.Items, balancers.Items, rules.Items}, err
}

// Edge is what the edge must open, and the pools' ranges. A record that does not fit its pool or cluster opens nothing.
func (p Plan) Edge(network netip.Prefix) (services []edge.Service, ranges []netipx.IPRange) {
	ps, f, virtuals := acceptedPools(p.Pools), newFirewall(p.Rules), ipam.BalancingOf(network).Virtual
	for _, pool := range ps {
		if !pool.local.IsValid() {
			ranges = append(ranges, pool.span)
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
		s := edge.Service{Address: addrOf(lb.Spec.Address), Virtual: addrOf(lb.Spec.VirtualAddress), Block: blocks[owner{Namespace: lb.Namespace, Name: lb.Spec.ClusterID}]}
		pool := ps.named(lb.Spec.Pool)
		if pool == nil || !pool.GrantedTo(lb.Namespace) || pool.Spec.Type != lb.Spec.Type || !pool.span.Contains(s.Address) ||
			!s.Block.IsValid() || !virtuals.Contains(s.Virtual) || taken[s.Virtual] {
			continue
		}
		s.Local, s.Internal, s.Via, taken[s.Virtual] = pool.local, !lb.Spec.AdmitsAnyLink(), pool.Spec.Via, true
		for _, port := range lb.Spec.Ports {
			sources, _ := f.admits(lb, port)
			s.Ports = append(s.Ports, edge.OpenPort{Port: edgePort(port), Sources: sources})
		}
		services = append(services, s)
	}
	return services, ranges
}

// Internal is what a cluster's joined machines must keep from their neighbours, in a steady order.
func (p Plan) Internal(c *v1.Cluster) (internal agentapi.Internal) {
	for _, pool := range acceptedPools(p.Pools).grantedTo(c.Namespace) {
		internal.Ranges = append(internal.Ranges, pool.span)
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

// routerPart is the nodes and virtual services of one cluster's router, in a steady order.
func routerPart(machines []v1.Machine, balancers []v1.LoadBalancer) (nodes []dataplane.Node, services []dataplane.Service) {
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
