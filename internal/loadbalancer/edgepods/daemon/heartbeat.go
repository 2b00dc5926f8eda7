//go:build linux

package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationv1 "k8s.io/client-go/applyconfigurations/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
	"github.com/wetdock/wetdock/internal/network/edge"
)

const (
	heartbeatInterval = time.Second
	// lostAfter expires before the other edges have counted deadAfter heartbeats.
	lostAfter = 4 * time.Second
	// readyAfter gives all edges time to renew their Leases once the API is back.
	readyAfter = 3 * time.Second
)

// heartbeat tracks whether this edge's Lease renewals reach the host cluster.
type heartbeat struct {
	mu          sync.Mutex
	first, last time.Time // of the latest unbroken run
}

func (p *heartbeat) renewed(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.last) > lostAfter {
		p.first = now
	}
	p.last = now
}

func (p *heartbeat) lost() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.last) > lostAfter
}

func (p *heartbeat) ready() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.last) > 2*heartbeatInterval+heartbeatInterval/2 || p.last.Sub(p.first) < readyAfter {
		return errors.New("the edge cannot renew its Lease in the host cluster, or has only just begun to")
	}
	return nil
}

// renewLease renews this node's Lease until ctx is canceled.
func (d *daemon) renewLease(ctx context.Context) {
	failing := false
	wait.NonSlidingUntilWithContext(ctx, func(life context.Context) {
		ctx, cancel := context.WithTimeout(life, 2*heartbeatInterval)
		defer cancel()
		lease := coordinationv1.Lease(edgepods.NodePrefix+d.node,
			installation.EdgeNamespace).WithLabels(installation.Labels(installation.Edge)).
			WithAnnotations(map[string]string{edgepods.NodeInfoAnnotation: d.nodeInfo()}).
			WithSpec(coordinationv1.LeaseSpec().WithHolderIdentity(d.node).WithRenewTime(metav1.NowMicro()))
		_, err := d.api.Apply(ctx, lease, metav1.ApplyOptions{FieldManager: installation.Name, Force: true})
		if err == nil {
			d.heartbeat.renewed(time.Now())
		} else if !failing && life.Err() == nil {
			slog.Warn("cannot renew this edge's Lease", "error", err)
		}
		failing = err != nil
	}, heartbeatInterval)
}

func (d *daemon) nodeInfo() string {
	const maxEntries = 64
	host, _ := edge.Survey("", nil) // The survey leaves out the links of every service. Renewing the Lease matters more than a failed survey.
	// Some network plugins repeat one address on the link of every pod.
	addresses := slices.CompactFunc(host.Addresses, func(a, b edge.LinkAddress) bool { return a.Address == b.Address })
	info := edgepods.NodeInfo{
		Address: d.address, Addresses: addresses[:min(len(addresses), maxEntries)],
		Gateways: host.Gateways[:min(len(host.Gateways), maxEntries)],
	}
	text, _ := json.Marshal(info) // It holds only addresses and names.
	return string(text)
}

// deleteLease lets the other edges take over at once.
func (d *daemon) deleteLease(ctx context.Context) error {
	return client.IgnoreNotFound(d.api.Delete(ctx, edgepods.NodePrefix+d.node, metav1.DeleteOptions{}))
}
