package volume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// KeepRetained gives a PersistentVolume from a backup the reclaim policy Retain, if it is among those that have it now.
func KeepRetained(pv *corev1.PersistentVolume, retained []string) (changed bool) {
	policy := &pv.Spec.PersistentVolumeReclaimPolicy
	if *policy == corev1.PersistentVolumeReclaimRetain || !slices.Contains(retained, pv.Name) {
		return false
	}
	*policy = corev1.PersistentVolumeReclaimRetain
	return true
}
