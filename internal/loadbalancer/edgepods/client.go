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

	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

const (
	callTimeout = 3 * time.Second
	// applyTimeout is longer than it takes to move a cluster off a failed edge.
	applyTimeout = 12 * time.Second
)

var errNoEdge = errors.New("no edge holds the cluster's addresses; the operator can see why with wetdock doctor -n " + installation.EdgeNamespace + " on the host cluster")

// waitApplied returns once an edge has applied that version of a cluster's configuration, or with the reason why it cannot.
func (m *Manager) waitApplied(ctx context.Context, id, route, version string) error {
	return poll.Until(ctx, 50*time.Millisecond, poll.NoTimeout, func() error {
		err := m.call(ctx, id, route, nil, version)
		if failure, ok := errors.AsType[*rpc.Error](err); err == nil || ok && failure.Status == http.StatusInternalServerError {
			return poll.Final(err)
		}
		if !m.hasConfig(id) {
			return nil
		}
		return errNoEdge
	})
}

// hasConfig reports whether a cluster has a configuration.
func (m *Manager) hasConfig(id string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.secrets[ClusterPrefix+id] != nil
}

func (m *Manager) call(ctx context.Context, id, route string, result any, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	req, err := m.request(ctx, id, route, args...)
	if err != nil {
		return err
	}
	if err := rpc.Call(m.http, req, result); err != nil {
		m.holders.Delete(id)
		return fmt.Errorf("the edge on %s: %w", req.URL.Hostname(), rpc.Cause(err))
	}
	return nil
}

// request builds a request to the node that holds a cluster.
func (m *Manager) request(ctx context.Context, id, route string, args ...string) (*http.Request, error) {
	node, known := m.holders.Load(id)
	if !known {
		var lease coordinationv1.Lease
		if err := client.IgnoreNotFound(m.Client.Get(ctx,
			client.ObjectKey{Namespace: installation.EdgeNamespace, Name: ClusterPrefix + id}, &lease)); err != nil {
			return nil, err
		}
		if lease.Spec.HolderIdentity == nil {
			return nil, errNoEdge
		}
		node = *lease.Spec.HolderIdentity
		m.holders.Store(id, node)
	}
	return rpc.NewRequest(ctx, fmt.Sprint("https://", node), route, nil, append([]string{id}, args...)...)
}

// connect dials the edge pod on a node. The host in address is the node's name.
func (m *Manager) connect(ctx context.Context, _, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	node, _, _ := net.SplitHostPort(address)
	var pods corev1.PodList
	if err := m.Pods.List(ctx, &pods, client.InNamespace(installation.EdgeNamespace),
		client.MatchingLabels(installation.Labels(installation.Edge))); err != nil {
		return nil, err
	}
	for i := range pods.Items {
		if pod := &pods.Items[i]; pod.Spec.NodeName == node && pod.Status.Phase == corev1.PodRunning {
			return m.Dial(ctx, pod, installation.ControlPort)
		}
	}
	return nil, errNoEdge
}
