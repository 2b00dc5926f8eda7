package loadbalancer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// liveQueryTimeout keeps a broken cluster or router from blocking a listing.
const liveQueryTimeout = 3 * time.Second

// Enforce returns once the edge has applied every firewall rule that was written before the call.
func (r *Reconciler) Enforce(ctx context.Context) error {
	versions := func(ctx context.Context, from client.Reader) (all []string, err error) {
		var rules v1.FirewallRuleList
		err = from.List(ctx, &rules)
		for i := range rules.Items {
			all = append(all, rules.Items[i].ResourceVersion)
		}
		slices.Sort(all)
		return all, err
	}
	err := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		stored, errStored := versions(ctx, r.Management.APIReader)
		cached, errCached := versions(ctx, r.Management)
		return slices.Equal(stored, cached), errors.Join(errStored, errCached)
	})
	if err != nil {
		return err
	}
	return r.SyncEdge(ctx)
}

// Live lists the load balancers of a project, or of one of its clusters, with the kernel's state for the open ones.
func (r *Reconciler) Live(ctx context.Context, project, cluster string) ([]v1.LoadBalancer, error) {
	plan, err := ReadPlan(ctx, r.Management)
	if err != nil {
		return nil, err
	}
	ps, f := acceptedPools(plan.Pools), newFirewall(plan.Rules)
	host, err := r.Survey(ctx, ps.arrivalRanges())
	if err != nil {
		return nil, err
	}
	var all []v1.LoadBalancer
	for i := range plan.Balancers {
		if lb := &plan.Balancers[i]; lb.Namespace == project && cmp.Or(cluster, lb.Spec.Cluster) == lb.Spec.Cluster {
			all = append(all, *lb.DeepCopy())
		}
	}
	slices.SortFunc(all, func(a, b v1.LoadBalancer) int { return cmp.Compare(a.Name, b.Name) })
	open := map[string][]*v1.LoadBalancer{} // by cluster
	for i := range all {
		lb := &all[i]
		if p := ps.named(lb.Spec.Pool); p != nil && lb.Spec.VirtualAddress != "" {
			lb.Status.Live = &v1.Live{Backends: []string{}, Via: p.Spec.Via, Access: f.access(lb, p, host)}
			open[lb.Spec.ClusterID] = append(open[lb.Spec.ClusterID], lb)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, liveQueryTimeout)
	defer cancel()
	var g errgroup.Group
	for id, balancers := range open {
		g.Go(func() error { return r.readRouterStats(ctx, id, balancers) })
		g.Go(func() error { return r.countEndpoints(ctx, id, balancers) })
	}
	if err := g.Wait(); err != nil {
		slog.Warn("cannot read the full state of the load balancers", "project", project, "error", err)
	}
	return all, nil
}

func (f firewall) access(lb *v1.LoadBalancer, p *pool, host edge.Host) (all []v1.Access) {
	for _, port := range lb.Spec.Ports {
		a := v1.Access{Port: port, Sources: []string{}}
		if !host.UsesPort(p.arrivalAddress(addrOf(lb.Spec.Address)), edgePort(port)) {
			sources, rules := f.allowedSources(lb, port)
			for _, source := range sources {
				a.Sources = append(a.Sources, ipam.FormatRange(source))
			}
			a.Rules = rules
		}
		all = append(all, a)
	}
	return all
}

func (r *Reconciler) readRouterStats(ctx context.Context, clusterID string, balancers []*v1.LoadBalancer) error {
	machines, errMachines := r.Management.Machines(ctx, clusterID)
	report, err := r.Routers.Balancing(clusterID).Report(ctx)
	for _, lb := range balancers {
		live, s := lb.Status.Live, report[addrOf(lb.Spec.VirtualAddress)]
		live.Backends, live.Nodes = append(live.Backends, s.Backends...), int32(len(machines))
		live.Traffic = v1.Traffic{
			Connections: int64(s.Connections),
			PacketsIn:   int64(s.PacketsIn), BytesIn: int64(s.BytesIn), PacketsOut: int64(s.PacketsOut), BytesOut: int64(s.BytesOut),
		}
	}
	return errors.Join(err, errMachines)
}

func (r *Reconciler) countEndpoints(ctx context.Context, clusterID string, balancers []*v1.LoadBalancer) error {
	g := r.ClusterClients.Get(clusterID)
	if g == nil {
		return nil
	}
	var list discoveryv1.EndpointSliceList
	if err := g.APIReader.List(ctx, &list); err != nil {
		return err
	}
	ready := map[string]int32{}
	for _, slice := range list.Items {
		for _, e := range slice.Endpoints {
			if e.Conditions.Ready == nil || *e.Conditions.Ready {
				ready[slice.Namespace+"/"+slice.Labels[discoveryv1.LabelServiceName]]++
			}
		}
	}
	for _, lb := range balancers {
		lb.Status.Live.Endpoints = new(ready[lb.Spec.Service])
	}
	return nil
}
