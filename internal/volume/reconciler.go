package volume

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire"
)

// Reconcile implements reconcile.Reconciler for Volumes. For a volume whose machine is in a cluster, Sync maintains the status.
func (mgr *Manager) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	v := &v1.Volume{}
	if err := mgr.Management.Get(ctx, req.NamespacedName, v); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	m, err := mgr.Management.Machine(ctx, wire.Identity{ClusterID: v.Spec.ClusterID, MachineID: v.Spec.MachineID})
	var result reconcile.Result
	switch {
	case err != nil && !errors.Is(err, management.ErrNotFound):
	case v.DeletionTimestamp != nil:
		err = mgr.remove(ctx, v, m)
	case m == nil:
		err = mgr.markKept(ctx, v)
		if v.Spec.MachineType == v1.MachineLocal {
			result.RequeueAfter = time.Minute // No event reports a mount or an unmount.
		}
	}
	if management.IsStale(err) {
		err = nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// markKept updates a volume whose machine was removed. A joined machine's data is then out of reach,
// so deleting the object erases nothing.
func (mgr *Manager) markKept(ctx context.Context, v *v1.Volume) error {
	phase := v1.VolumeKept
	changed := false
	if v.Spec.MachineType == v1.MachineJoined {
		changed = controllerutil.RemoveFinalizer(v, v1.Finalizer)
	} else if !mgr.Disk.Has(v.Spec.MachineID, v.Spec.PersistentVolume) {
		phase = v1.VolumeMissing
	}
	if v.Status.Phase == phase && !changed {
		return nil
	}
	v.Status.Phase = phase
	return mgr.Management.Update(ctx, v)
}

// remove erases the data of a deleted Volume. m is nil if the volume's machine was removed.
func (mgr *Manager) remove(ctx context.Context, v *v1.Volume, m *v1.Machine) error {
	if !controllerutil.ContainsFinalizer(v, v1.Finalizer) || m != nil && (m.Leaving() || v.Status.Phase == v1.VolumeBound) {
		return nil // The machine or the claim must be removed first.
	}
	api := mgr.ClusterClients.Get(v.Spec.ClusterID)
	if m != nil || v.Spec.MachineType == v1.MachineLocal {
		if err := mgr.erase(ctx, api, v.Spec); err != nil {
			return fmt.Errorf("erase volume %s: %w", v.Name, err)
		}
	}
	pv := &corev1.PersistentVolume{}
	if api != nil && api.Synced() && api.Get(ctx, client.ObjectKey{Name: v.Spec.PersistentVolume}, pv) == nil &&
		machineOf(pv) == v.Spec.MachineID && statusOf(pv).Phase == v1.VolumeReleased {
		_ = api.Delete(ctx, pv) // A leftover PersistentVolume holds no data, and the cluster's admin can delete it.
	}
	controllerutil.RemoveFinalizer(v, v1.Finalizer)
	return mgr.Management.Update(ctx, v)
}
