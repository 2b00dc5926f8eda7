package clusterops

import (
	"context"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// VolumesOn lists the project's volumes that are in use and whose spec matches.
func VolumesOn(ctx context.Context, c *client.Client, match func(v1.VolumeSpec) bool) (loss.Volumes, error) {
	all, err := c.Volumes(ctx)
	return loss.InUse(slices.DeleteFunc(all, func(v v1.Volume) bool { return !match(v.Spec) })), err
}
