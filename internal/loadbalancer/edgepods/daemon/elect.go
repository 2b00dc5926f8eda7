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

// elect claims the clusters that fall to this edge, and returns the configurations of those it holds. A claim counts
// once the informer shows it.
func (d *daemon) elect(ctx context.Context) map[string]clusterConfig {
	versions := map[string]string{}
	nodes := map[string]*coordinationv1.Lease{}
	clusters := map[string]*coordinationv1.Lease{}
	for _, object := range d.leases.GetStore().List() {
		lease := object.(*coordinationv1.Lease)
		if node, ok := strings.CutPrefix(lease.Name, edgepods.NodePrefix); ok {
			versions[node], nodes[node] = lease.ResourceVersion, lease
		} else if id, ok := edgepods.ClusterOf(lease.Name); ok {
			clusters[id] = lease
		}
	}
	d.membership.observe(d.node, versions)
	if d.heartbeat.lost() && d.othersAreReady(ctx, nodes) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	var writing errgroup.Group
	writing.SetLimit(16)
	held := map[string]clusterConfig{}
	for id, o := range d.configs {
		holder := ""
		if lease := clusters[id]; lease != nil {
			holder = ptr.Deref(lease.Spec.HolderIdentity, "")
		}
		if holder == d.node {
			held[id] = o
		} else if !d.heartbeat.lost() && d.membership.chooseHolder(id, holder) == d.node {
			writing.Go(func() error { return d.claim(ctx, o, clusters[id]) })
		}
	}
	for node, lease := range nodes {
		if d.membership.missedBeats(node) > deleteAfter {
			writing.Go(func() error {
				return d.api.Delete(ctx, lease.Name, metav1.DeleteOptions{
					Preconditions: &metav1.Preconditions{ResourceVersion: &lease.ResourceVersion},
				})
			})
		}
	}
	if err := writing.Wait(); err != nil {
		slog.Debug("cannot write a Lease; another edge may have been quicker", "error", err)
	}
	return held
}

// claim takes a cluster's Lease. It fails if the Lease has changed since this edge saw it.
func (d *daemon) claim(ctx context.Context, o clusterConfig, seen *coordinationv1.Lease) (err error) {
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{
			Name: o.secret.Name, OwnerReferences: []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Secret", Name: o.secret.Name, UID: o.secret.UID},
			},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &d.node, AcquireTime: new(metav1.NowMicro())},
	}
	if seen == nil {
		_, err = d.api.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease.ResourceVersion = seen.ResourceVersion
		_, err = d.api.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return err
}

// othersAreReady distinguishes an edge that is cut off, whose addresses others are about to take, from an API that is
// down for all edges.
func (d *daemon) othersAreReady(ctx context.Context, nodes map[string]*coordinationv1.Lease) bool {
	var others []netip.Addr
	for node, lease := range nodes {
		if address := edgepods.NodeInfoOf(lease).Address; node != d.node && address.IsValid() && len(others) < 8 {
			others = append(others, address)
		}
	}
	if len(others) == 0 {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	direct := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	reachable, _ := hedge.First(ctx, others, 0, func(ctx context.Context, address netip.Addr, _ func()) (bool, error) {
		req, err := rpc.NewRequest(ctx, fmt.Sprint("http://", netip.AddrPortFrom(address, installation.HealthPort)), "GET /readyz", nil)
		if err == nil {
			err = rpc.Call(direct, req, nil)
		}
		return true, err
	}, func(bool) {})
	return reachable
}
