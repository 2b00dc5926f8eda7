// Package volume provisions the default StorageClass, a directory on the node that the scheduler chose, and guards its data.
//
// A volume is erased on three orders only: its claim is deleted and its reclaim policy is Delete; its Volume object is
// deleted; or its machine goes, and mayErase agrees. Whatever else removes a machine leaves its volumes on the disk.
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

// Gate stands between every volume and whatever could erase it.
type Gate struct {
	Records *management.Records
	Guests  *clusterclient.Pool
	// Disk is empty where there can be no local machines.
	Disk ondisk.Machines
	// Ask lists a cluster's PersistentVolumes as they are now, and fails soon if it cannot.
	Ask func(context.Context, *v1.Cluster) ([]corev1.PersistentVolume, error)
}

// mayErase decides on a volume whose machine goes. c is nil if the Cluster vanished without being deleted in order.
// A joined machine's disk is not wetdock's, so even the cluster's deletion needs the consent there.
func mayErase(c *v1.Cluster, m *v1.Machine, name string, policy corev1.PersistentVolumeReclaimPolicy) bool {
	if c == nil || policy != corev1.PersistentVolumeReclaimDelete {
		return false
	}
	deleted, givenUp := c.DeletionTimestamp != nil, slices.Contains(c.GivenUpVolumes(), name)
	if m.Spec.Type == v1.MachineLocal {
		return deleted || givenUp
	}
	return deleted && givenUp
}

// Release decides on the volumes of a machine that goes now, records that, and returns those to erase. It never waits, and may be repeated.
func (g *Gate) Release(ctx context.Context, c *v1.Cluster, m *v1.Machine) (erase []string, err error) {
	if m.Spec.Type == v1.MachineLocal {
		if names, err := g.Disk.Volumes(m.Spec.ID); err != nil || len(names) == 0 {
			return nil, err
		}
	}
	known, err := g.Records.FreshVolumes(ctx, m.Spec.ID)
	if err != nil {
		return nil, err
	}
	now := g.statuses(ctx, c, m)
	names, err := g.namesOn(m, known, now)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		object := find(known, m.Spec.ID, name)
		switch {
		case object != nil && object.DeletionTimestamp != nil:
		case !mayErase(c, m, name, now[name].ReclaimPolicy):
			status, told := now[name]
			if object == nil || told && status.Claim != "" {
				// The data is kept without its object too, so this holds up no deletion.
				if err := g.save(ctx, m.Namespace, specOf(m, name), status, object); err != nil {
					slog.Warn("cannot record a volume that is kept", "machine", m.Name, "volume", name, "error", err)
				}
			}
			continue
		case object != nil:
			err = errors.Join(err, g.Records.DeleteVolume(ctx, object))
		}
		erase = append(erase, name)
	}
	if err != nil {
		return nil, err
	}
	return erase, nil
}

// statuses asks the cluster about a machine's volumes. A Volume object's policy is never trusted with an erasure,
// since it may have changed while the service was down, or be from an older backup.
func (g *Gate) statuses(ctx context.Context, c *v1.Cluster, m *v1.Machine) map[string]v1.VolumeStatus {
	byName := map[string]v1.VolumeStatus{}
	if c == nil {
		return byName
	}
	if c.Status.Stopped {
		for _, name := range g.Disk.Owner(m.Spec.ID).Erasable {
			byName[name] = v1.VolumeStatus{ReclaimPolicy: corev1.PersistentVolumeReclaimDelete}
		}
		return byName
	}
	all, _ := g.Ask(ctx, c) // Without an answer, all are kept.
	return statusesOn(m, all)
}

// statusesOn picks a machine's volumes, by name.
func statusesOn(m *v1.Machine, all []corev1.PersistentVolume) map[string]v1.VolumeStatus {
	byName := map[string]v1.VolumeStatus{}
	for i := range all {
		if pv := &all[i]; ours(pv) && machineOf(pv) == m.Spec.ID {
			byName[pv.Name] = statusOf(pv)
		}
	}
	return byName
}

// namesOn lists all that a machine may hold. Only a local one's disk can be read.
func (g *Gate) namesOn(m *v1.Machine, known []v1.Volume, now map[string]v1.VolumeStatus) ([]string, error) {
	if m.Spec.Type == v1.MachineLocal {
		return g.Disk.Volumes(m.Spec.ID)
	}
	names := slices.Clone(m.Status.Agent.Volumes)
	for i := range known {
		names = append(names, known[i].Spec.PersistentVolume)
	}
	for name := range now {
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// NoteStop writes down which volumes may go with a cluster that is about to stop, since it cannot be asked afterwards.
func (g *Gate) NoteStop(ctx context.Context, c *v1.Cluster, machines []v1.Machine) error {
	var all []corev1.PersistentVolume
	var err error
	asked := false
	for i := range machines {
		m := &machines[i]
		if names, _ := g.Disk.Volumes(m.Spec.ID); len(names) == 0 { // What cannot be read is not erased either.
			continue
		}
		if !asked {
			all, _ = g.Ask(ctx, c) // Without an answer, all are kept.
			asked = true
		}
		owner := OwnerOf(m)
		for name, status := range statusesOn(m, all) {
			if status.ReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
				owner.Erasable = append(owner.Erasable, name)
			}
		}
		slices.Sort(owner.Erasable)
		err = errors.Join(err, g.Disk.SetOwner(m.Spec.ID, owner))
	}
	return err
}

// OwnerOf is what a running local machine's directory says of it.
func OwnerOf(m *v1.Machine) ondisk.Owner {
	return ondisk.Owner{Project: m.Namespace, Cluster: m.Spec.Cluster, ClusterID: m.Spec.ClusterID, NodeName: m.Spec.NodeName}
}

// RecordAbandoned gives an object to each volume of a local machine that the management API does not know.
func (g *Gate) RecordAbandoned(ctx context.Context, machineID string, known []v1.Volume) error {
	return g.recordDisk(ctx, machineID, g.Disk.Owner(machineID), v1.VolumeKept, known)
}

// Record gives an object to each volume of a local machine that has none yet.
func (g *Gate) Record(ctx context.Context, m *v1.Machine) error {
	known, err := g.Records.Volumes(ctx, m.Spec.ID)
	if err != nil {
		return err
	}
	return g.recordDisk(ctx, m.Spec.ID, OwnerOf(m), v1.VolumeBound, known)
}

func (g *Gate) recordDisk(ctx context.Context, machineID string, o ondisk.Owner, phase v1.VolumePhase, known []v1.Volume) error {
	names, err := g.Disk.Volumes(machineID)
	for _, name := range names {
		if find(known, machineID, name) == nil {
			spec := v1.VolumeSpec{PersistentVolume: name, Cluster: o.Cluster, ClusterID: o.ClusterID, NodeName: o.NodeName, MachineID: machineID, MachineType: v1.MachineLocal}
			err = errors.Join(err, g.save(ctx, o.Project, spec, v1.VolumeStatus{Phase: phase}, nil))
		}
	}
	return err
}
