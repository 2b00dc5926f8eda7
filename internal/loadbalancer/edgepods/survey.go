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

type survey struct {
	mu   sync.Mutex
	host edge.Host
	at   time.Time
}

// PostOf reads a node's Lease. It is zero for any other.
func PostOf(lease *coordinationv1.Lease) (p Post) {
	_ = json.Unmarshal([]byte(lease.Annotations[PostAnnotation]), &p)
	return p
}

// Survey describes all edges' nodes as one host.
func (f *Fleet) Survey(ctx context.Context, _ []netipx.IPRange) (edge.Host, error) {
	f.survey.mu.Lock()
	defer f.survey.mu.Unlock()
	if time.Since(f.survey.at) > 5*time.Second {
		var leases coordinationv1.LeaseList
		if err := f.Client.List(ctx, &leases, client.InNamespace(installation.EdgeNamespace), client.MatchingLabels(installation.Labels(installation.Edge))); err != nil {
			return edge.Host{}, err
		}
		posts := make([]Post, len(leases.Items))
		for i := range leases.Items {
			posts[i] = PostOf(&leases.Items[i])
		}
		f.survey.host, f.survey.at = hostOf(posts), time.Now()
	}
	return f.survey.host, nil
}

// hostOf owns no address: a node's own cannot move, so it is kept from load balancers as a gateway's is.
func hostOf(posts []Post) edge.Host {
	h := edge.Host{Several: true}
	for _, p := range posts {
		h.Gateways = append(h.Gateways, p.Gateways...)
		for _, a := range p.Addresses {
			if h.Gateways = append(h.Gateways, a.Address.Addr()); a.Address.Bits() < 31 {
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
