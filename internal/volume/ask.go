package volume

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
)

// askLimit is the longest that a dead control plane holds up a deletion.
const askLimit = 2 * time.Second

// NewGate makes the gate of a service that has no local machines. One that has them sets Disk.
func NewGate(recs *management.Records, guests *clusterclient.Pool) *Gate {
	g := &Gate{Records: recs, Guests: guests}
	g.Ask = g.askCluster
	return g
}

// askCluster needs no open Guest, since the service may have started only after the cluster was deleted.
// If the control plane has died under this run of the service, the last that its watch saw is as good.
func (g *Gate) askCluster(ctx context.Context, c *v1.Cluster) ([]corev1.PersistentVolume, error) {
	keys, err := g.Records.Keys(ctx, c.Status.ID)
	if err != nil {
		return nil, err
	}
	var list corev1.PersistentVolumeList
	err = g.Guests.Visit(c.Status.ID, keys.Access(plane.LeafService, c.Status.ID, g.Guests.FrontDoor, ""), func(api *clusterclient.Guest) error {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		return api.Fresh.List(ctx, &list)
	})
	if api := g.Guests.Get(c.Status.ID); err != nil && api != nil && api.Synced() {
		err = api.List(ctx, &list)
	}
	return list.Items, err
}
