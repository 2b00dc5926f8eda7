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

// Reconcile implements reconcile.Reconciler for Volumes. Sync keeps the status of those whose machine is in a cluster.
func (g *Gate) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	v := &v1.Volume{}
	if err := g.Records.Get(ctx, req.NamespacedName, v); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	m, err := g.Records.Machine(ctx, wire.Identity{ClusterID: v.Spec.ClusterID, MachineID: v.Spec.MachineID})
	var result reconcile.Result
	switch {
	case err != nil && !errors.Is(err, management.ErrGone):
	case v.DeletionTimestamp != nil:
		err = g.remove(ctx, v, m)
	case m == nil:
		if err = g.keep(ctx, v); v.Spec.MachineType == v1.MachineLocal {
			result.RequeueAfter = time.Minute // No event tells of a mount that comes or goes.
		}
	}
	if management.Overtaken(err) {
		err = nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

// keep is for a volume whose machine has gone. A joined one's data is then out of reach, so deleting the object erases nothing.
func (g *Gate) keep(ctx context.Context, v *v1.Volume) error {
	phase, changed := v1.VolumeKept, false
	if v.Spec.MachineType == v1.MachineJoined {
		changed = controllerutil.RemoveFinalizer(v, v1.Finalizer)
	} else if !g.Disk.Has(v.Spec.MachineID, v.Spec.PersistentVolume) {
		phase = v1.VolumeMissing
	}
	if v.Status.Phase == phase && !changed {
		return nil
	}
	v.Status.Phase = phase
	return g.Records.Update(ctx, v)
}

// remove erases the data of a Volume that was deleted. m is nil if its machine has gone.
func (g *Gate) remove(ctx context.Context, v *v1.Volume, m *v1.Machine) error {
	if !controllerutil.ContainsFinalizer(v, v1.Finalizer) || m != nil && (m.Leaving() || v.Status.Phase == v1.VolumeBound) {
		return nil // The removal of the machine, or of the claim, comes first.
	}
	api := g.Guests.Get(v.Spec.ClusterID)
	if m != nil || v.Spec.MachineType == v1.MachineLocal {
		if err := g.erase(ctx, api, v.Spec); err != nil {
			return fmt.Errorf("erase volume %s: %w", v.Name, err)
		}
	}
	pv := &corev1.PersistentVolume{}
	if api != nil && api.Synced() && api.Get(ctx, client.ObjectKey{Name: v.Spec.PersistentVolume}, pv) == nil &&
		machineOf(pv) == v.Spec.MachineID && statusOf(pv).Phase == v1.VolumeReleased {
		_ = api.Delete(ctx, pv) // One that stays holds nothing, and its cluster's admin can delete it.
	}
	controllerutil.RemoveFinalizer(v, v1.Finalizer)
	return g.Records.Update(ctx, v)
}
