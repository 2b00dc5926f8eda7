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

// syncStranded looks after a PersistentVolume whose machine is not in the cluster.
func (s *syncer) syncStranded(ctx context.Context, pv *corev1.PersistentVolume) error {
	from := machineOf(pv)
	if !randomid.Valid(from) {
		from = "" // A cluster's admin can write anything there.
	}
	known, err := s.Records.Volumes(ctx, from)
	if err != nil {
		return err
	}
	object, onDisk := find(known, from, pv.Name), from != "" && s.Disk.Has(from, pv.Name)
	if object == nil && onDisk {
		return nil // gc is about to record it.
	}
	if object != nil && !isKeptFor(object, s.cluster) {
		object = nil
	}
	if released(pv) {
		if object != nil && onDisk && object.Spec.ClusterID == s.cluster.Status.ID {
			return s.reclaim(ctx, &v1.Machine{Spec: v1.MachineSpec{ID: from, Type: v1.MachineLocal}}, pv, object)
		}
		return s.reclaim(ctx, nil, pv, nil)
	}
	node := nodeOf(pv)
	if heir := s.machine(func(m v1.Machine) bool { return m.Spec.NodeName == node && m.Status.AdmittedAt != nil && !m.Leaving() }); heir != nil {
		if given, err := s.giveBack(ctx, pv, object, heir); given || err != nil {
			return err
		}
	}
	switch {
	case object != nil && onDisk:
		return s.tell(ctx, pv, reasonKept, "the volume's node is gone, and its data is kept; it comes back with a local node named "+node+". See wetdock volume list")
	case object != nil && object.Spec.MachineType == v1.MachineJoined:
		return s.tell(ctx, pv, reasonKept, "the volume's node was removed, and its data is still on that machine; it comes back when the machine joins again as "+node)
	}
	return s.tell(ctx, pv, reasonLost, "the volume's data went with its node; delete the claim to get a new, empty volume")
}

// isKeptFor reports whether a volume whose machine is not in the cluster waits for it, or for one that is restored from it.
func isKeptFor(v *v1.Volume, c *v1.Cluster) bool {
	return v.DeletionTimestamp == nil && (v.Spec.ClusterID == c.Status.ID ||
		v.Namespace == c.Namespace && v.Status.Phase == v1.VolumeKept || v.Spec.ClusterID == "")
}

// Retained names the volumes whose reclaim policy is Retain, of those that a cluster has or would get back.
func (g *Gate) Retained(ctx context.Context, c *v1.Cluster) (names []string, err error) {
	var all v1.VolumeList
	err = g.Records.Fresh.List(ctx, &all, client.InNamespace(c.Namespace))
	for i := range all.Items {
		if v := &all.Items[i]; isKeptFor(v, c) && v.Status.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
			names = append(names, v.Spec.PersistentVolume)
		}
	}
	return names, err
}

// giveBack ties a volume to the machine that now has its node's name, if that machine has the data or can be given it.
func (s *syncer) giveBack(ctx context.Context, pv *corev1.PersistentVolume, kept *v1.Volume, heir *v1.Machine) (given bool, err error) {
	if heir.Spec.Type == v1.MachineJoined {
		given = slices.Contains(heir.Status.Agent.Volumes, pv.Name)
	} else {
		if kept != nil && s.Disk.Exists(heir.Spec.ID) && !s.Disk.Has(heir.Spec.ID, pv.Name) && s.Disk.Has(kept.Spec.MachineID, pv.Name) {
			if err := s.Disk.Move(pv.Name, kept.Spec.MachineID, heir.Spec.ID); err != nil {
				return false, err
			}
		}
		given = s.Disk.Has(heir.Spec.ID, pv.Name)
	}
	if !given {
		return false, nil
	}
	if kept != nil && !s.Disk.Has(kept.Spec.MachineID, pv.Name) {
		if err := s.forget(ctx, kept); err != nil {
			return false, err
		}
	}
	pv.Annotations[v1.MachineAnnotation] = heir.Spec.ID
	delete(pv.Annotations, lostAnnotation)
	return true, s.api.Update(ctx, pv)
}

// nodeOf is the one node on which a volume can be used. Kubernetes lets nobody change it.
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

// ValidNames sorts what a machine says that it holds, and drops what is no volume's name.
func ValidNames(names []string) []string {
	names = slices.DeleteFunc(names, func(name string) bool { return !ondisk.IsName(name) })
	slices.Sort(names)
	return slices.Compact(names)
}

// AwaitedNodes names the local nodes that have volumes of this cluster, or of the one that it was restored from.
// A kept volume comes back only with a node of its name.
func (g *Gate) AwaitedNodes(ctx context.Context, c *v1.Cluster) (names []string, err error) {
	var all v1.VolumeList
	err = g.Records.List(ctx, &all, client.InNamespace(c.Namespace), client.MatchingLabels{v1.ClusterLabel: c.Name})
	for i := range all.Items {
		if v := &all.Items[i]; v.Spec.MachineType == v1.MachineLocal && v.Spec.NodeName != "" && v.DeletionTimestamp == nil &&
			(v.Spec.ClusterID == c.Status.ID || c.Spec.RestoreFrom != "") {
			names = append(names, v.Spec.NodeName)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}
