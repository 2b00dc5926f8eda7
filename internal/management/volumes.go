package management

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// MachineIDLabel holds the id of a Volume's machine.
const MachineIDLabel = "wetdock.io/machine-id"

const machineIDIndex = "machineID"

// Volumes lists the objects of a machine's volumes.
func (mc *Client) Volumes(ctx context.Context, machineID string) ([]v1.Volume, error) {
	var list v1.VolumeList
	err := mc.List(ctx, &list, client.MatchingFields{machineIDIndex: machineID})
	return list.Items, err
}

// UncachedVolumes is Volumes without the cache.
func (mc *Client) UncachedVolumes(ctx context.Context, machineID string) ([]v1.Volume, error) {
	var list v1.VolumeList
	err := mc.APIReader.List(ctx, &list, client.MatchingLabels{MachineIDLabel: machineID})
	return list.Items, err
}

// DeleteVolume deletes this object, never a later one with the same name. If the object has its finalizer, the data is erased too.
func (mc *Client) DeleteVolume(ctx context.Context, v *v1.Volume) error {
	return client.IgnoreNotFound(mc.Delete(ctx, v, client.Preconditions{UID: &v.UID}))
}
