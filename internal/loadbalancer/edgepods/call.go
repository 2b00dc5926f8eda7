//go:build linux

package edgepods

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

const (
	callTime = 3 * time.Second
	// awaitTime outlasts the move of a cluster from a failed edge.
	awaitTime = 12 * time.Second
)

var errNoEdge = errors.New("no edge holds the cluster's addresses; the operator can see why with wetdock doctor -n " + installation.EdgeNamespace + " on the host cluster")

// await returns once an edge follows that version of a cluster's order, or says why it cannot.
func (f *Fleet) await(ctx context.Context, id, route, version string) error {
	for {
		err := f.call(ctx, id, route, nil, version)
		if failure, ok := errors.AsType[*rpc.Error](err); err == nil || ok && failure.Status == http.StatusInternalServerError {
			return err
		}
		if !f.stands(id) {
			return nil
		}
		if !pause.For(ctx, 50*time.Millisecond) {
			return errNoEdge
		}
	}
}

// stands tells whether a cluster has an order.
func (f *Fleet) stands(id string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.secrets[ClusterPrefix+id] != nil
}

func (f *Fleet) call(ctx context.Context, id, route string, result any, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	req, err := f.request(ctx, id, route, args...)
	if err != nil {
		return err
	}
	if err := rpc.Call(f.http, req, result); err != nil {
		f.holders.Delete(id)
		return fmt.Errorf("the edge on %s: %w", req.URL.Hostname(), rpc.Cause(err))
	}
	return nil
}

// request goes to the node that holds a cluster.
func (f *Fleet) request(ctx context.Context, id, route string, args ...string) (*http.Request, error) {
	node, known := f.holders.Load(id)
	if !known {
		var lease coordinationv1.Lease
		if err := client.IgnoreNotFound(f.Client.Get(ctx, client.ObjectKey{Namespace: installation.EdgeNamespace, Name: ClusterPrefix + id}, &lease)); err != nil {
			return nil, err
		}
		if lease.Spec.HolderIdentity == nil {
			return nil, errNoEdge
		}
		node = *lease.Spec.HolderIdentity
		f.holders.Store(id, node)
	}
	return rpc.NewRequest(ctx, fmt.Sprint("https://", node), route, nil, append([]string{id}, args...)...)
}

// connect takes a node's name for a host.
func (f *Fleet) connect(ctx context.Context, _, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	node, _, _ := net.SplitHostPort(address)
	var pods corev1.PodList
	if err := f.Pods.List(ctx, &pods, client.InNamespace(installation.EdgeNamespace), client.MatchingLabels(installation.Labels(installation.Edge))); err != nil {
		return nil, err
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Spec.NodeName == node && pod.Status.Phase == corev1.PodRunning {
			return f.Dial(ctx, pod, installation.ControlPort)
		}
	}
	return nil, errNoEdge
}
