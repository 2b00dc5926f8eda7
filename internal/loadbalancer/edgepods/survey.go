//go:build linux

package edgepods

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"go4.org/netipx"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/network/edge"
)

type surveyCache struct {
	mu      sync.Mutex
	host    edge.Host
	updated time.Time
}

// NodeInfoOf decodes a node's Lease. It returns zero for any other Lease.
func NodeInfoOf(lease *coordinationv1.Lease) (p NodeInfo) {
	_ = json.Unmarshal([]byte(lease.Annotations[NodeInfoAnnotation]), &p)
	return p
}

// Survey describes all edges' nodes as one host.
func (m *Manager) Survey(ctx context.Context, _ []netipx.IPRange) (edge.Host, error) {
	m.surveyCache.mu.Lock()
	defer m.surveyCache.mu.Unlock()
	if time.Since(m.surveyCache.updated) > 5*time.Second {
		var leases coordinationv1.LeaseList
		if err := m.Client.List(ctx, &leases, client.InNamespace(installation.EdgeNamespace),
			client.MatchingLabels(installation.Labels(installation.Edge))); err != nil {
			return edge.Host{}, err
		}
		nodes := make([]NodeInfo, len(leases.Items))
		for i := range leases.Items {
			nodes[i] = NodeInfoOf(&leases.Items[i])
		}
		m.surveyCache.host, m.surveyCache.updated = hostOf(nodes), time.Now()
	}
	return m.surveyCache.host, nil
}

// hostOf merges the nodes into a Host that owns no address. A node's own address cannot move, so it is withheld from
// load balancers like a gateway's.
func hostOf(nodes []NodeInfo) edge.Host {
	h := edge.Host{MultiNode: true}
	for _, p := range nodes {
		h.Gateways = append(h.Gateways, p.Gateways...)
		for _, a := range p.Addresses {
			h.Gateways = append(h.Gateways, a.Address.Addr())
			if a.Address.Bits() < 31 {
				h.Gateways = append(h.Gateways, a.Address.Masked().Addr(), netipx.PrefixLastIP(a.Address))
			}
			h.Networks = append(h.Networks, a.Address.Masked())
			if !slices.Contains(h.Links, a.Link) {
				h.Links = append(h.Links, a.Link)
			}
		}
	}
	return h
}
