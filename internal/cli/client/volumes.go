package client

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// Volumes lists the project's volumes by cluster, node and claim.
func (c *Client) Volumes(ctx context.Context) ([]v1.Volume, error) {
	var list v1.VolumeList
	err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, &list, kube.InNamespace(c.Project)) })
	slices.SortFunc(list.Items, func(a, b v1.Volume) int {
		return cmp.Or(cmp.Compare(a.Spec.Cluster, b.Spec.Cluster), cmp.Compare(a.Spec.NodeName, b.Spec.NodeName),
			cmp.Compare(a.Status.Claim, b.Status.Claim), cmp.Compare(a.Name, b.Name))
	})
	return list.Items, err
}

// WatchVolume is WatchCluster for a volume.
func (c *Client) WatchVolume(ctx context.Context, v *v1.Volume, w Watcher[*v1.Volume]) error {
	return watchObject(ctx, c, &v1.VolumeList{}, v, w)
}

// ConfirmVolumeLoss consents to the loss of the named volumes in the next change of this cluster, and not of a later one with its name.
func (c *Client) ConfirmVolumeLoss(ctx context.Context, cluster *v1.Cluster, names []string) error {
	if len(names) == 0 {
		return nil
	}
	patch := kube.RawPatch(types.MergePatchType, loss.ConsentPatch(cluster, names))
	return c.call(ctx, func(ctx context.Context) error { return c.api.Patch(ctx, cluster.DeepCopy(), patch) })
}
