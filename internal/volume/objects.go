package volume

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// maxObjects limits how many Volumes a project's joined machines, whose reports are untrusted, can add to the
// management API. A volume over the limit works and is kept like any other, but is not listed.
const maxObjects = 5000

var errTooMany = fmt.Errorf("the project has reached the limit of %d listed volumes; delete some with wetdock volume delete", maxObjects)

func isManaged(pv *corev1.PersistentVolume) bool {
	return pv.Annotations[provisionedByAnnotation] == Provisioner && ondisk.IsName(pv.Name)
}

func machineOf(pv *corev1.PersistentVolume) string { return pv.Annotations[v1.MachineAnnotation] }

func find(known []v1.Volume, machineID, name string) *v1.Volume {
	i := slices.IndexFunc(known, func(v v1.Volume) bool {
		return v.Spec.MachineID == machineID && v.Spec.PersistentVolume == name
	})
	if i >= 0 {
		return &known[i]
	}
	return nil
}

func specOf(m *v1.Machine, name string) v1.VolumeSpec {
	return v1.VolumeSpec{
		PersistentVolume: name, Cluster: m.Spec.Cluster, ClusterID: m.Spec.ClusterID,
		NodeName: m.Spec.NodeName, MachineID: m.Spec.ID, MachineType: m.Spec.Type,
	}
}

func statusOf(pv *corev1.PersistentVolume) v1.VolumeStatus {
	status := v1.VolumeStatus{Phase: v1.VolumeBound, ReclaimPolicy: pv.Spec.PersistentVolumeReclaimPolicy}
	if status.ReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		status.ReclaimPolicy = corev1.PersistentVolumeReclaimRetain // The Recycle policy is not implemented.
	}
	if claim := pv.Spec.ClaimRef; claim != nil {
		status.Claim = claim.Namespace + "/" + claim.Name
	}
	if pv.Spec.ClaimRef == nil || pv.Status.Phase == corev1.VolumeReleased {
		status.Phase = v1.VolumeReleased
	}
	if pv.Spec.Local != nil {
		status.Path = pv.Spec.Local.Path
	}
	return status
}

// save creates a volume's object if have is nil, and otherwise writes the status if it differs.
func (mgr *Manager) save(ctx context.Context, project string, spec v1.VolumeSpec, status v1.VolumeStatus, have *v1.Volume) error {
	if spec.MachineType == v1.MachineLocal {
		status.Path = mgr.Disk.Path(spec.MachineID, spec.PersistentVolume)
	}
	if have != nil {
		status.Claim, status.Path = cmp.Or(status.Claim, have.Status.Claim), cmp.Or(status.Path, have.Status.Path)
		if have.Status == status {
			return nil
		}
		have.Status = status
		return mgr.Management.Update(ctx, have)
	}
	if spec.MachineType == v1.MachineJoined {
		var all v1.VolumeList
		if err := mgr.Management.List(ctx, &all, client.InNamespace(project), client.UnsafeDisableDeepCopy); err != nil ||
			len(all.Items) >= maxObjects {
			return cmp.Or(err, errTooMany)
		}
	}
	want := &v1.Volume{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(project, v1.DefaultProject), Name: spec.PersistentVolume, Finalizers: []string{v1.Finalizer},
			Labels: map[string]string{v1.ClusterLabel: spec.Cluster, management.MachineIDLabel: spec.MachineID},
		},
		Spec: spec, Status: status,
	}
	err := mgr.create(ctx, want.DeepCopy())
	if apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		want.Namespace = v1.DefaultProject // The project is deleted, and the operator must still be able to find the volume.
		err = mgr.create(ctx, want)
	}
	return err
}

// create falls back to a longer name if another machine has a volume with this name, as in a restored copy of a cluster.
func (mgr *Manager) create(ctx context.Context, want *v1.Volume) error {
	err := mgr.Management.Create(ctx, want.DeepCopy())
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	if known, err := mgr.Management.UncachedVolumes(ctx, want.Spec.MachineID); err != nil ||
		find(known, want.Spec.MachineID, want.Spec.PersistentVolume) != nil {
		return err
	}
	want.Name += "." + want.Spec.MachineID
	return client.IgnoreAlreadyExists(mgr.Management.Create(ctx, want))
}

// deleteObjectOnly deletes a Volume object without erasing its data.
func (mgr *Manager) deleteObjectOnly(ctx context.Context, v *v1.Volume) error {
	if v == nil {
		return nil
	}
	if controllerutil.RemoveFinalizer(v, v1.Finalizer) {
		if err := mgr.Management.Update(ctx, v); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return mgr.Management.DeleteVolume(ctx, v)
}
