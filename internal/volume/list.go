package volume

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// listTimeout is the longest that a dead control plane can delay a deletion.
const listTimeout = 2 * time.Second

// NewManager returns a Manager. disk is empty for a service without local machines.
func NewManager(mgmt *management.Client, clusters *clusterclient.Pool, disk ondisk.Machines) *Manager {
	mgr := &Manager{Management: mgmt, ClusterClients: clusters, Disk: disk}
	mgr.ListPVs = mgr.listClusterPVs
	return mgr
}

// listClusterPVs needs no open cluster client, since the service may have started after the cluster was deleted. If the
// control plane died while this service was watching it, the cache's last state is just as good.
func (mgr *Manager) listClusterPVs(ctx context.Context, c *v1.Cluster) ([]corev1.PersistentVolume, error) {
	keys, err := mgr.Management.Keys(ctx, c.Status.ID)
	if err != nil {
		return nil, err
	}
	var list corev1.PersistentVolumeList
	err = mgr.ClusterClients.WithClient(c.Status.ID,
		keys.Access(plane.LeafService, c.Status.ID, mgr.ClusterClients.FrontDoor, ""), func(api *clusterclient.Client) error {
			ctx, cancel := context.WithTimeout(ctx, listTimeout)
			defer cancel()
			return api.APIReader.List(ctx, &list)
		})
	if api := mgr.ClusterClients.Get(c.Status.ID); err != nil && api != nil && api.Synced() {
		err = api.List(ctx, &list)
	}
	return list.Items, err
}
