package volume

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// Manager provisions and tracks volumes. Every operation that could erase a volume goes through it.
type Manager struct {
	Management     *management.Client
	ClusterClients *clusterclient.Pool
	// Disk is empty where there can be no local machines.
	Disk ondisk.Machines
	// ListPVs lists a cluster's current PersistentVolumes, and fails quickly if it cannot.
	ListPVs func(context.Context, *v1.Cluster) ([]corev1.PersistentVolume, error)
}

// mayErase reports whether a volume may be erased with its machine. c is nil if the Cluster vanished without an orderly deletion. A
// joined machine's disk does not belong to wetdock, so there even the cluster's deletion needs the user's consent.
func mayErase(c *v1.Cluster, m *v1.Machine, name string, policy corev1.PersistentVolumeReclaimPolicy) bool {
	if c == nil || policy != corev1.PersistentVolumeReclaimDelete {
		return false
	}
	deleted := c.DeletionTimestamp != nil
	givenUp := slices.Contains(c.GivenUpVolumes(), name)
	if m.Spec.Type == v1.MachineLocal {
		return deleted || givenUp
	}
	return deleted && givenUp
}

// Release decides which volumes of a machine that is being removed are kept, updates their objects, and
// returns the names of the volumes to erase. It never waits, and is safe to repeat.
func (mgr *Manager) Release(ctx context.Context, c *v1.Cluster, m *v1.Machine) (erase []string, err error) {
	if m.Spec.Type == v1.MachineLocal {
		if names, err := mgr.Disk.Volumes(m.Spec.ID); err != nil || len(names) == 0 {
			return nil, err
		}
	}
	known, err := mgr.Management.UncachedVolumes(ctx, m.Spec.ID)
	if err != nil {
		return nil, err
	}
	current := mgr.currentStatuses(ctx, c, m)
	names, err := mgr.namesOn(m, known, current)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		object := find(known, m.Spec.ID, name)
		switch {
		case object != nil && object.DeletionTimestamp != nil:
		case !mayErase(c, m, name, current[name].ReclaimPolicy):
			status, reported := current[name]
			if object == nil || reported && status.Claim != "" {
				// The data is kept even without an object, so a failure here does not block the deletion.
				if err := mgr.save(ctx, m.Namespace, specOf(m, name), status, object); err != nil {
					slog.Warn("cannot record a volume that is kept", "machine", m.Name, "volume", name, "error", err)
				}
			}
			continue
		case object != nil:
			err = errors.Join(err, mgr.Management.DeleteVolume(ctx, object))
		}
		erase = append(erase, name)
	}
	if err != nil {
		return nil, err
	}
	return erase, nil
}

// currentStatuses asks the cluster about a machine's volumes. The policy in a Volume object never justifies an
// erasure, since it may have changed while the service was down, or come from an older backup.
func (mgr *Manager) currentStatuses(ctx context.Context, c *v1.Cluster, m *v1.Machine) map[string]v1.VolumeStatus {
	byName := map[string]v1.VolumeStatus{}
	if c == nil {
		return byName
	}
	if c.Status.Stopped {
		for _, name := range mgr.Disk.Owner(m.Spec.ID).Erasable {
			byName[name] = v1.VolumeStatus{ReclaimPolicy: corev1.PersistentVolumeReclaimDelete}
		}
		return byName
	}
	all, _ := mgr.ListPVs(ctx, c) // If the cluster does not answer, all volumes are kept.
	return statusesOn(m, all)
}

// statusesOn returns the statuses of a machine's volumes, by name.
func statusesOn(m *v1.Machine, all []corev1.PersistentVolume) map[string]v1.VolumeStatus {
	byName := map[string]v1.VolumeStatus{}
	for i := range all {
		if pv := &all[i]; isManaged(pv) && machineOf(pv) == m.Spec.ID {
			byName[pv.Name] = statusOf(pv)
		}
	}
	return byName
}

// namesOn lists every volume that a machine may hold. Only a local machine's disk can be read directly.
func (mgr *Manager) namesOn(m *v1.Machine, known []v1.Volume, current map[string]v1.VolumeStatus) ([]string, error) {
	if m.Spec.Type == v1.MachineLocal {
		return mgr.Disk.Volumes(m.Spec.ID)
	}
	names := slices.Clone(m.Status.Agent.Volumes)
	for i := range known {
		names = append(names, known[i].Spec.PersistentVolume)
	}
	for name := range current {
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// SaveErasable saves which volumes may be erased with a cluster that is about to stop, since a stopped cluster cannot be asked.
func (mgr *Manager) SaveErasable(ctx context.Context, c *v1.Cluster, machines []v1.Machine) error {
	var all []corev1.PersistentVolume
	var err error
	asked := false
	for i := range machines {
		m := &machines[i]
		if names, _ := mgr.Disk.Volumes(m.Spec.ID); len(names) == 0 { // An unreadable volume is never erased.
			continue
		}
		if !asked {
			all, _ = mgr.ListPVs(ctx, c) // If the cluster does not answer, all volumes are kept.
			asked = true
		}
		owner := OwnerOf(m)
		for name, status := range statusesOn(m, all) {
			if status.ReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				owner.Erasable = append(owner.Erasable, name)
			}
		}
		slices.Sort(owner.Erasable)
		err = errors.Join(err, mgr.Disk.SetOwner(m.Spec.ID, owner))
	}
	return err
}

// OwnerOf returns the content of a running local machine's owner file.
func OwnerOf(m *v1.Machine) ondisk.Owner {
	return ondisk.Owner{Project: m.Namespace, Cluster: m.Spec.Cluster, ClusterID: m.Spec.ClusterID, NodeName: m.Spec.NodeName}
}

// RegisterAbandoned creates an object for each volume of a local machine that the management API does not know.
func (mgr *Manager) RegisterAbandoned(ctx context.Context, machineID string, known []v1.Volume) error {
	return mgr.registerDirs(ctx, machineID, mgr.Disk.Owner(machineID), v1.VolumeKept, known)
}

// Register creates an object for each volume of a local machine that has no object yet.
func (mgr *Manager) Register(ctx context.Context, m *v1.Machine) error {
	known, err := mgr.Management.Volumes(ctx, m.Spec.ID)
	if err != nil {
		return err
	}
	return mgr.registerDirs(ctx, m.Spec.ID, OwnerOf(m), v1.VolumeBound, known)
}

func (mgr *Manager) registerDirs(ctx context.Context, machineID string, o ondisk.Owner, phase v1.VolumePhase, known []v1.Volume) error {
	names, err := mgr.Disk.Volumes(machineID)
	for _, name := range names {
		if find(known, machineID, name) == nil {
			spec := v1.VolumeSpec{
				PersistentVolume: name, Cluster: o.Cluster, ClusterID: o.ClusterID,
				NodeName: o.NodeName, MachineID: machineID, MachineType: v1.MachineLocal,
			}
			err = errors.Join(err, mgr.save(ctx, o.Project, spec, v1.VolumeStatus{Phase: phase}, nil))
		}
	}
	return err
}
