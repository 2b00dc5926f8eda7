package fake

import (
	"context"
	"io"
	"net/netip"
	"sync"

	"go4.org/netipx"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/network/edge"
)

// Host remembers what the service asks of the routers and the edge, and changes nothing in the kernel.
type Host struct {
	// FrontDoorAddress is where local machines reach the service.
	FrontDoorAddress string

	mu      sync.Mutex
	routers map[string]bool // whether each runs, by cluster id
	configs map[string]dataplane.Config
	open    []edge.Service
	edgeErr error
}

func (h *Host) update(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.routers == nil {
		h.routers, h.configs = map[string]bool{}, map[string]dataplane.Config{}
	}
	change()
}

// Router returns a cluster's router's configuration, and whether it runs.
func (h *Host) Router(clusterID string) (config dataplane.Config, running bool) {
	h.update(func() { config, running = h.configs[clusterID], h.routers[clusterID] })
	return config, running
}

// Open lists the load balancers that the edge lets traffic reach.
func (h *Host) Open() (open []edge.Service) {
	h.update(func() { open = h.open })
	return open
}

// BreakEdge makes every change of the edge fail with err. Nil repairs it.
func (h *Host) BreakEdge(err error) { h.update(func() { h.edgeErr = err }) }

// SetEdge stands for loading the edge's rules.
func (h *Host) SetEdge(open []edge.Service) (err error) {
	h.update(func() {
		if err = h.edgeErr; err == nil {
			h.open = open
		}
	})
	return err
}

// Survey finds a host with no address and no listener.
func (*Host) Survey(context.Context, []netipx.IPRange) (edge.Host, error) { return edge.Host{}, nil }

// Routed implements service.Host.
func (*Host) Routed() ([]netip.Prefix, error) { return nil, nil }

// Check implements service.Host.
func (*Host) Check(context.Context, v1.LocalMachines, int) ([]string, error) { return nil, nil }

// CheckEtcdGrowth implements service.Host.
func (*Host) CheckEtcdGrowth(string) error { return nil }

// EnsureRouter implements service.Host.
func (h *Host) EnsureRouter(_ context.Context, clusterID string, _ netip.Prefix) error {
	h.update(func() { h.routers[clusterID] = true })
	return nil
}

// StopRouter implements service.Host.
func (h *Host) StopRouter(_ context.Context, clusterID string, _ netip.Prefix) error {
	h.update(func() { delete(h.routers, clusterID) })
	return nil
}

// Remove implements service.Host.
func (h *Host) Remove(ctx context.Context, clusterID string, nodes netip.Prefix) error {
	h.update(func() { delete(h.configs, clusterID) })
	return h.StopRouter(ctx, clusterID, nodes)
}

// FrontDoor implements service.Host.
func (h *Host) FrontDoor() string { return h.FrontDoorAddress }

// Balancing implements service.Host.
func (h *Host) Balancing(clusterID string) dataplane.Control { return routerControl{h, clusterID} }

// RouterLogs implements service.Host.
func (*Host) RouterLogs(context.Context, io.Writer, string, int, bool) error { return nil }

// Logs implements service.Host.
func (*Host) Logs(context.Context, io.Writer, string, string, int, bool) error { return nil }

type routerControl struct {
	host      *Host
	clusterID string
}

func (r routerControl) Identity() pki.Pair {
	config, _ := r.host.Router(r.clusterID)
	return config.Identity
}

func (r routerControl) InUse() bool { return r.Identity() != pki.Pair{} }

func (r routerControl) Apply(_ context.Context, config dataplane.Config) error {
	r.host.update(func() { r.host.configs[r.clusterID] = config })
	return nil
}

func (routerControl) Report(context.Context) (dataplane.Report, error) { return nil, nil }
