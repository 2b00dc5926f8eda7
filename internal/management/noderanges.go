package management

import (
	"context"
	"net/netip"
	"sync"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// NodeRanges gives out the blocks of addresses for clusters' machines and routers.
// A cluster takes one only when it first needs it, since the service's network has few.
type NodeRanges struct {
	client  *Client
	network netip.Prefix
	mu      sync.Mutex // held from choosing a block until it is saved
}

// NewNodeRanges divides the service's network.
func NewNodeRanges(c *Client, network netip.Prefix) *NodeRanges {
	return &NodeRanges{client: c, network: network}
}

// NoRoomError means that every block is taken.
type NoRoomError struct{ error }

// Allocate calls save with a free block, which must write it to a Cluster's status.
func (n *NodeRanges) Allocate(ctx context.Context, save func(netip.Prefix) error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	var all v1.ClusterList
	if err := n.client.APIReader.List(ctx, &all); err != nil {
		return err
	}
	var used []netip.Prefix
	for i := range all.Items {
		if block, err := netip.ParsePrefix(all.Items[i].Status.Network.NodeRange); err == nil {
			used = append(used, block)
		}
	}
	block, err := ipam.NextBlock(n.network, used)
	if err != nil {
		return NoRoomError{err}
	}
	return save(block)
}

// Ensure gives an accepted cluster a block unless it has one, and updates c.
func (n *NodeRanges) Ensure(ctx context.Context, c *v1.Cluster) error {
	id := c.Status.ID
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if c.Status.Network.NodeRange != "" {
			return nil
		}
		if err := n.client.APIReader.Get(ctx, client.ObjectKeyFromObject(c), c); err != nil {
			return err
		}
		if c.Status.ID != id {
			return ErrNotFound
		}
		if c.Status.Network.NodeRange != "" {
			return nil
		}
		return n.Allocate(ctx, func(block netip.Prefix) error {
			changed := c.DeepCopy()
			changed.Status.Network.NodeRange = block.String()
			if err := n.client.Status().Update(ctx, changed); err != nil {
				return err
			}
			*c = *changed
			return nil
		})
	})
}
