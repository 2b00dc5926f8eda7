package cli

import (
	"context"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// volumesOn lists the volumes in use on those of the project's machines that match.
func volumesOn(ctx context.Context, c *client.Client, match func(v1.VolumeSpec) bool) (loss.Volumes, error) {
	all, err := c.Volumes(ctx)
	return loss.InUse(slices.DeleteFunc(all, func(v v1.Volume) bool { return !match(v.Spec) })), err
}

// reportKept tells of a cluster's volumes that have outlived it.
func (a *App) reportKept(ctx context.Context, c *client.Client, cluster *v1.Cluster) {
	all, _ := c.Volumes(ctx) // They only improve the message.
	kept := slices.DeleteFunc(all, func(v v1.Volume) bool { return v.Spec.ClusterID != cluster.Status.ID || v.DeletionTimestamp != nil })
	if len(kept) > 0 {
		a.report.linef("Kept: %s. See %s", count(len(kept), "volume"), a.command("volume list %s", cluster.Name))
	}
}
