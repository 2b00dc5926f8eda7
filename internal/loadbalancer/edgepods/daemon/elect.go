//go:build linux

package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/wetdock/wetdock/internal/base/hedge"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// elect claims what is this edge's to take, and returns the orders that it holds. A claim counts once it has come back.
func (s *station) elect(ctx context.Context) map[string]order {
	versions, nodes, clusters := map[string]string{}, map[string]*coordinationv1.Lease{}, map[string]*coordinationv1.Lease{}
	for _, object := range s.leases.GetStore().List() {
		lease := object.(*coordinationv1.Lease)
		if node, ok := strings.CutPrefix(lease.Name, edgepods.NodePrefix); ok {
			versions[node], nodes[node] = lease.ResourceVersion, lease
		} else if id, ok := edgepods.ClusterOf(lease.Name); ok {
			clusters[id] = lease
		}
	}
	s.roll.hear(s.node, versions)
	if s.pulse.lost() && s.othersAreHeard(ctx, nodes) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var writing errgroup.Group
	writing.SetLimit(16)
	held := map[string]order{}
	for id, o := range s.orders {
		holder := ""
		if lease := clusters[id]; lease != nil {
			holder = ptr.Deref(lease.Spec.HolderIdentity, "")
		}
		if holder == s.node {
			held[id] = o
		} else if !s.pulse.lost() && s.roll.heir(id, holder) == s.node {
			writing.Go(func() error { return s.claim(ctx, o, clusters[id]) })
		}
	}
	for node, lease := range nodes {
		if s.roll.silence(node) > forgottenAfter {
			writing.Go(func() error {
				return s.api.Delete(ctx, lease.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}})
			})
		}
	}
	if err := writing.Wait(); err != nil {
		slog.Debug("cannot write a Lease; another edge may have been quicker", "error", err)
	}
	return held
}

// claim fails if the Lease is not as this edge saw it.
func (s *station) claim(ctx context.Context, o order, seen *coordinationv1.Lease) (err error) {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: o.secret.Name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: o.secret.Name, UID: o.secret.UID}}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &s.node, AcquireTime: new(metav1.NowMicro())},
	}
	if seen == nil {
		_, err = s.api.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease.ResourceVersion = seen.ResourceVersion
		_, err = s.api.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

// othersAreHeard tells an edge that is cut off, whose addresses others are about to take, from an API that is down for all.
func (s *station) othersAreHeard(ctx context.Context, nodes map[string]*coordinationv1.Lease) bool {
	var others []netip.Addr
	for node, lease := range nodes {
		if address := edgepods.PostOf(lease).Address; node != s.node && address.IsValid() && len(others) < 8 {
			others = append(others, address)
		}
	}
	if len(others) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	heard, _ := hedge.First(ctx, others, 0, func(ctx context.Context, address netip.Addr, _ func()) (bool, error) {
		req, err := rpc.NewRequest(ctx, fmt.Sprint("http://", netip.AddrPortFrom(address, installation.HealthPort)), "GET /readyz", nil)
		if err == nil {
			err = rpc.Call(direct, req, nil)
		}
		return true, err
	}, func(bool) {})
	return heard
}
