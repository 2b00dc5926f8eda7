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
	beatEvery = time.Second
	// lostAfter comes before the others have counted deadAfter.
	lostAfter = 4 * time.Second
	// steadyAfter gives all edges time to be heard again once the API is back.
	steadyAfter = 3 * time.Second
)

// pulse knows whether this edge's beats reach the host cluster.
type pulse struct {
	mu          sync.Mutex
	first, last time.Time // of the latest unbroken run
}

func (p *pulse) note(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.last) > lostAfter {
		p.first = now
	}
	p.last = now
}

func (p *pulse) lost() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.last) > lostAfter
}

func (p *pulse) steady() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.last) > 2*beatEvery+beatEvery/2 || p.last.Sub(p.first) < steadyAfter {
		return errors.New("the edge cannot renew its Lease in the host cluster, or has only just begun to")
	}
	return nil
}

// beat renews this node's Lease until ctx ends.
func (s *station) beat(ctx context.Context) {
	failing := false
	wait.NonSlidingUntilWithContext(ctx, func(life context.Context) {
		ctx, cancel := context.WithTimeout(life, 2*beatEvery)
		defer cancel()
		lease := coordinationv1.Lease(edgepods.NodePrefix+s.node, installation.EdgeNamespace).WithLabels(installation.Labels(installation.Edge)).
			WithAnnotations(map[string]string{edgepods.PostAnnotation: s.post()}).
			WithSpec(coordinationv1.LeaseSpec().WithHolderIdentity(s.node).WithRenewTime(metav1.NowMicro()))
		_, err := s.api.Apply(ctx, lease, metav1.ApplyOptions{FieldManager: installation.Name, Force: true})
		if err == nil {
			s.pulse.note(time.Now())
		} else if !failing && life.Err() == nil {
			slog.Warn("cannot renew this edge's Lease", "error", err)
		}
		failing = err != nil
	}, beatEvery)
}

func (s *station) post() string {
	const most = 64
	host, _ := edge.Survey("", nil) // It leaves out the links of any service. A beat matters more than a failure.
	// Some network plugins repeat one address on the link of every pod.
	addresses := slices.CompactFunc(host.Addresses, func(a, b edge.LinkAddress) bool { return a.Address == b.Address })
	post := edgepods.Post{Address: s.address, Addresses: addresses[:min(len(addresses), most)], Gateways: host.Gateways[:min(len(host.Gateways), most)]}
	text, _ := json.Marshal(post) // It holds only addresses and names.
	return string(text)
}

// resign lets the others take over at once.
func (s *station) resign(ctx context.Context) error {
	return client.IgnoreNotFound(s.api.Delete(ctx, edgepods.NodePrefix+s.node, metav1.DeleteOptions{}))
}
