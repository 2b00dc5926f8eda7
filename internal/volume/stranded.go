package volume

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// syncStranded reconciles a PersistentVolume whose machine is not in the cluster.
func (s *syncer) syncStranded(ctx context.Context, pv *corev1.PersistentVolume) error {
	from := machineOf(pv)
	if !randomid.Valid(from) {
		from = "" // A cluster's admin can write anything there.
	}
	known, err := s.Management.Volumes(ctx, from)
	if err != nil {
		return err
	}
	object := find(known, from, pv.Name)
	onDisk := from != "" && s.Disk.Has(from, pv.Name)
	if object == nil && onDisk {
		return nil // The garbage collector is about to create its object.
	}
	if object != nil && !isKeptFor(object, s.cluster) {
		object = nil
	}
	if needsReclaiming(pv) {
		if object != nil && onDisk && object.Spec.ClusterID == s.cluster.Status.ID {
			return s.reclaim(ctx, &v1.Machine{Spec: v1.MachineSpec{ID: from, Type: v1.MachineLocal}}, pv, object)
		}
		return s.reclaim(ctx, nil, pv, nil)
	}
	node := nodeOf(pv)
	successor := s.machine(func(m v1.Machine) bool {
		return m.Spec.NodeName == node && m.Status.AdmittedAt != nil && !m.Leaving()
	})
	if successor != nil {
		if attached, err := s.reattach(ctx, pv, object, successor); attached || err != nil {
			return err
		}
	}
	switch {
	case object != nil && onDisk:
		return s.markUnavailable(ctx, pv, reasonKept,
			"the volume's node is gone, and its data is kept; it comes back with a local node named "+node+". See wetdock volume list")
	case object != nil && object.Spec.MachineType == v1.MachineJoined:
		return s.markUnavailable(ctx, pv, reasonKept, "the volume's node was removed, and its data is still on that machine; it comes back when the machine joins again as "+node)
	}
	return s.markUnavailable(ctx, pv, reasonLost, "the volume's data went with its node; delete the claim to get a new, empty volume")
}

// isKeptFor reports whether a volume whose machine is not in the cluster is kept for c, directly or
// because c may be a restored copy of the volume's cluster.
func isKeptFor(v *v1.Volume, c *v1.Cluster) bool {
	return v.DeletionTimestamp == nil && (v.Spec.ClusterID == c.Status.ID ||
		v.Namespace == c.Namespace && v.Status.Phase == v1.VolumeKept || v.Spec.ClusterID == "")
}

// Retained lists the volumes with the reclaim policy Retain that a cluster has or would get back.
func (mgr *Manager) Retained(ctx context.Context, c *v1.Cluster) (names []string, err error) {
	var all v1.VolumeList
	err = mgr.Management.APIReader.List(ctx, &all, client.InNamespace(c.Namespace))
	for i := range all.Items {
		if v := &all.Items[i]; isKeptFor(v, c) && v.Status.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
			names = append(names, v.Spec.PersistentVolume)
		}
	}
	return names, err
}

// reattach binds a volume to the machine that now has its node's name, if that machine has the data or the data can be moved to it.
func (s *syncer) reattach(
	ctx context.Context, pv *corev1.PersistentVolume, kept *v1.Volume, successor *v1.Machine,
) (attached bool, err error) {
	if successor.Spec.Type == v1.MachineJoined {
		attached = slices.Contains(successor.Status.Agent.Volumes, pv.Name)
	} else {
		if kept != nil && s.Disk.Exists(successor.Spec.ID) &&
			!s.Disk.Has(successor.Spec.ID, pv.Name) && s.Disk.Has(kept.Spec.MachineID, pv.Name) {
			if err := s.Disk.Move(pv.Name, kept.Spec.MachineID, successor.Spec.ID); err != nil {
				return false, err
			}
		}
		attached = s.Disk.Has(successor.Spec.ID, pv.Name)
	}
	if !attached {
		return false, nil
	}
	if kept != nil && !s.Disk.Has(kept.Spec.MachineID, pv.Name) {
		if err := s.deleteObjectOnly(ctx, kept); err != nil {
			return false, err
		}
	}
	pv.Annotations[v1.MachineAnnotation] = successor.Spec.ID
	delete(pv.Annotations, lostAnnotation)
	return true, s.api.Update(ctx, pv)
}

// nodeOf returns the only node on which a volume can be used. Kubernetes makes that field immutable.
func nodeOf(pv *corev1.PersistentVolume) string {
	if affinity := pv.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			for _, e := range term.MatchExpressions {
				if e.Key == corev1.LabelHostname && len(e.Values) == 1 {
					return e.Values[0]
				}
			}
		}
	}
	return ""
}

// ValidNames sorts the volume names that a machine reports, and drops the invalid ones.
func ValidNames(names []string) []string {
	names = slices.DeleteFunc(names, func(name string) bool { return !ondisk.IsName(name) })
	slices.Sort(names)
	return slices.Compact(names)
}

// AwaitedNodes lists the local nodes that have volumes of this cluster, or of the cluster that it was
// restored from. A kept volume is reattached only to a node with the same name.
func (mgr *Manager) AwaitedNodes(ctx context.Context, c *v1.Cluster) (names []string, err error) {
	var all v1.VolumeList
	err = mgr.Management.List(ctx, &all, client.InNamespace(c.Namespace), client.MatchingLabels{v1.ClusterLabel: c.Name})
	for i := range all.Items {
		if v := &all.Items[i]; v.Spec.MachineType == v1.MachineLocal && v.Spec.NodeName != "" && v.DeletionTimestamp == nil &&
			(v.Spec.ClusterID == c.Status.ID || c.Spec.RestoreFrom != "") {
			names = append(names, v.Spec.NodeName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
