package volume

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestOnlyOurOwnReleasedVolumesAreDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*corev1.PersistentVolume)
		want   bool
	}{
		"released": {func(*corev1.PersistentVolume) {}, true},
		"bound":    {func(pv *corev1.PersistentVolume) { pv.Status.Phase = corev1.VolumeBound }, false},
		"retained": {func(pv *corev1.PersistentVolume) {
			pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		}, false},
		"someone else's": {func(pv *corev1.PersistentVolume) { pv.Annotations[provisionedByAnnotation] = "other" }, false},
	} {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{UID: "uid"}}
		class := &storagev1.StorageClass{ReclaimPolicy: new(corev1.PersistentVolumeReclaimDelete)}
		pv := volumeFor(claim, class, v1.MachineSpec{ID: "machineaaa", NodeName: "n1"}, "/dir")
		if pv.Spec.ClaimRef.UID != claim.UID || pv.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0] != "n1" {
			t.Fatalf("the volume is not tied to its claim and node: %+v", pv.Spec)
		}
		pv.Status.Phase = corev1.VolumeReleased
		c.change(pv)
		if needsReclaiming(pv) != c.want {
			t.Errorf("%s: deleted is %t", name, !c.want)
		}
	}
}

func TestUnsupportedClaimsGetARemedy(t *testing.T) {
	for want, spec := range map[string]corev1.PersistentVolumeClaimSpec{
		"":                      {AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}},
		"volumeMode Filesystem": {VolumeMode: new(corev1.PersistentVolumeBlock)},
		"ReadWriteOnce":         {AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteMany}},
		"data source":           {DataSourceRef: &corev1.TypedObjectReference{}},
	} {
		if got := unsupported(spec); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
