package single

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go4.org/netipx"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/wire"
)

func (s *single) edgeConfig(openings []edge.Opening) edge.Config {
	return edge.Config{
		ServiceID: s.ID, Network: s.Network, FrontDoorPort: s.Listen.Port(), DNSPort: s.DNSPort,
		Public: !s.Listen.Addr().IsLoopback(), Openings: openings,
	}
}

// hostEdge maintains the edge's rules, and restores them when someone flushes them.
type hostEdge struct {
	*single
	management *management.Client

	mu        sync.Mutex      // held from reading the objects until the edge is updated
	hostNames map[string]bool // whether a name resolves to this host
	resolved  time.Time       // when hostNames was last reset
}

// sync returns once the edge matches the cached objects.
func (h *hostEdge) sync(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	plan, err := loadbalancer.ReadPlan(ctx, h.management)
	if err != nil {
		return err
	}
	var projects v1.ProjectList
	if err := h.management.List(ctx, &projects); err != nil {
		return err
	}
	if time.Since(h.resolved) > 30*time.Second {
		h.hostNames = map[string]bool{wire.HostName: true}
		h.resolved = time.Now()
	}
	isHost := func(name string) bool {
		if _, known := h.hostNames[name]; !known {
			h.hostNames[name] = resolvesToHost(ctx, name)
		}
		return h.hostNames[name]
	}
	config := h.edgeConfig(openings(plan.Clusters, projects.Items, isHost))
	config.Services, config.Ranges = plan.Edge(h.Network)
	return h.edge.Ensure(ctx, config)
}

func (s *single) newEdge(objects *management.Client) service.Edge {
	advertised, _ := netip.ParseAddrPort(s.Advertise) // A host name cannot be in a pool.
	return service.Edge{
		Sync: (&hostEdge{single: s, management: objects}).sync, Advertised: advertised.Addr(), Main: settings.MainAddress(s.Network),
		Survey: func(ctx context.Context, pooled []netipx.IPRange) (edge.Host, error) {
			return s.edge.Survey(ctx, s.ID, pooled)
		},
	}
}

// loadIsolationRules runs at startup, before the management API can be read.
// It keeps the rules of an earlier run, since they include the open load balancers.
func (s *single) loadIsolationRules(ctx context.Context) error {
	if loaded, err := edge.Loaded(s.ID); loaded || err != nil {
		return err
	}
	return s.edge.Ensure(ctx, s.edgeConfig(nil))
}

// openings returns the host's ports that clusters with local machines name as a registry, mirror or proxy, and were granted.
func openings(clusters []v1.Cluster, projects []v1.Project, isHost func(name string) bool) (all []edge.Opening) {
	for i := range clusters {
		ranges, err := management.RangesOf(&clusters[i])
		if err != nil || clusters[i].Status.Accepted.Nodes == 0 || clusters[i].DeletionTimestamp != nil {
			continue
		}
		for _, pull := range project.PullEndpoints(clusters[i].Status.Accepted) {
			// The grant is checked first, so that no tenant's host names delay the edge with DNS lookups.
			if project.MayReachHostPort(projects, clusters[i].Namespace, pull.Port) && isHost(pull.Host) {
				all = append(all, edge.Opening{Block: ranges.Nodes, Port: pull.Port})
			}
		}
	}
	slices.SortFunc(all, func(a, b edge.Opening) int { return cmp.Or(a.Block.Compare(b.Block), cmp.Compare(a.Port, b.Port)) })
	return slices.Compact(all)
}

func resolvesToHost(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip4", name) // A name that does not resolve is not this host.
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(found, func(addr netip.Addr) bool {
		return addr.IsLoopback() || slices.ContainsFunc(own, func(a net.Addr) bool {
			n, ok := a.(*net.IPNet)
			return ok && n.IP.Equal(addr.AsSlice())
		})
	})
}
