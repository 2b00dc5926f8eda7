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
func (r *Records) Volumes(ctx context.Context, machineID string) ([]v1.Volume, error) {
	var list v1.VolumeList
	err := r.List(ctx, &list, client.MatchingFields{machineIDIndex: machineID})
	return list.Items, err
}

// FreshVolumes is Volumes without the cache.
func (r *Records) FreshVolumes(ctx context.Context, machineID string) ([]v1.Volume, error) {
	var list v1.VolumeList
	err := r.Fresh.List(ctx, &list, client.MatchingLabels{MachineIDLabel: machineID})
	return list.Items, err
}

// DeleteVolume deletes this very object, never a later one with its name. With its finalizer, that erases the data.
func (r *Records) DeleteVolume(ctx context.Context, v *v1.Volume) error {
	return client.IgnoreNotFound(r.Delete(ctx, v, client.Preconditions{UID: &v.UID}))
}
