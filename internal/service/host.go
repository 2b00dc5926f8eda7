package service

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/balancer"
	"github.com/wetdock/wetdock/internal/edge"
	"github.com/wetdock/wetdock/internal/records"
	"github.com/wetdock/wetdock/internal/wire"
)

// theHost is the one thing that hostReconciler looks after.
var theHost = []reconcile.Request{request("", "host")}

var atStart = source.Func(func(_ context.Context, q queue) error {
	q.Add(theHost[0])
	return nil
})

func (s *service) edgeConfig(openings []edge.Opening) edge.Config {
	return edge.Config{
		ServiceID: s.ID, Network: s.Network, FrontDoorPort: s.Listen.Port(), DNSPort: s.DNSPort,
		Public: !s.Listen.Addr().IsLoopback(), Openings: openings,
	}
}

// hostReconciler keeps the edge's rules, and brings them back when someone flushes them.
type hostReconciler struct {
	*service
	records *records.Records

	mu       sync.Mutex      // held from reading the records until the edge follows them
	ours     map[string]bool // whether a name leads to this host
	resolved time.Time       // when ours was last emptied
}

func (h *hostReconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{RequeueAfter: 2 * time.Second}, h.sync(ctx)
}

// sync returns once the edge follows the cached records.
func (h *hostReconciler) sync(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	plan, err := balancer.ReadPlan(ctx, h.records)
	if err != nil {
		return err
	}
	if time.Since(h.resolved) > 30*time.Second {
		h.ours, h.resolved = map[string]bool{wire.HostName: true}, time.Now()
	}
	isHost := func(name string) bool {
		if _, known := h.ours[name]; !known {
			h.ours[name] = leadsHere(ctx, name)
		}
		return h.ours[name]
	}
	config := h.edgeConfig(openings(plan.Clusters, isHost))
	config.Services, config.Ranges = plan.Edge(h.Network)
	return h.edge.Ensure(ctx, config)
}

// raiseWalls is for the start, before the records can be read. It leaves the rules of an earlier run, which hold open load balancers.
func (s *service) raiseWalls(ctx context.Context) error {
	if loaded, err := edge.Loaded(s.ID); loaded || err != nil {
		return err
	}
	return s.edge.Ensure(ctx, s.edgeConfig(nil))
}

// openings are the host's ports that clusters with local machines name as a registry, mirror or proxy.
func openings(clusters []v1.Cluster, isHost func(name string) bool) (all []edge.Opening) {
	for i := range clusters {
		ranges, err := records.RangesOf(&clusters[i])
		if err != nil || clusters[i].Status.Accepted.Nodes == 0 || clusters[i].DeletionTimestamp != nil {
			continue
		}
		for _, text := range pullURLs(clusters[i].Status.Accepted) {
			u, err := url.Parse(text)
			if err != nil || !isHost(strings.ToLower(u.Hostname())) {
				continue
			}
			if port, err := strconv.ParseUint(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]), 10, 16); err == nil && port > 0 {
				all = append(all, edge.Opening{Block: ranges.Nodes, Port: uint16(port)})
			}
		}
	}
	slices.SortFunc(all, func(a, b edge.Opening) int { return cmp.Or(a.Block.Compare(b.Block), cmp.Compare(a.Port, b.Port)) })
	return slices.Compact(all)
}

func pullURLs(spec *v1.ClusterSpec) (urls []string) {
	for _, r := range spec.Registries {
		urls = append(urls, r.Mirrors...)
		switch {
		case r.Host == "*":
		case r.PlainHTTP:
			urls = append(urls, "http://"+r.Host)
		default:
			urls = append(urls, "https://"+r.Host)
		}
	}
	if spec.Proxy != nil {
		urls = append(urls, spec.Proxy.URL)
	}
	return urls
}

func leadsHere(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", name) // A name that does not resolve leads nowhere.
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(found, func(addr netip.Addr) bool {
		return addr.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
			n, ok := a.(*net.IPNet)
			return ok && n.IP.Equal(addr.AsSlice())
		})
	})
}
