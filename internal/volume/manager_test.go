package volume

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestWhatMayBeErasedWithItsMachine(t *testing.T) {
	type intent struct{ deleted, givenUp bool }
	for kind, allowed := range map[v1.MachineType]map[intent]bool{
		v1.MachineLocal:  {{false, false}: false, {false, true}: true, {true, false}: true, {true, true}: true},
		v1.MachineJoined: {{false, false}: false, {false, true}: false, {true, false}: false, {true, true}: true},
	} {
		m := &v1.Machine{Spec: v1.MachineSpec{Type: kind}}
		for o, want := range allowed {
			c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1.GiveUpVolumesAnnotation: "other"}}}
			if o.deleted {
				c.DeletionTimestamp = new(metav1.Now())
			}
			if o.givenUp {
				c.Annotations[v1.GiveUpVolumesAnnotation] += ",data"
			}
			if mayErase(c, m, "data", corev1.PersistentVolumeReclaimDelete) != want {
				t.Errorf("%s, %+v: want %t", kind, o, want)
			}
			if mayErase(c, m, "data", corev1.PersistentVolumeReclaimRetain) || mayErase(c, m, "data", "") ||
				mayErase(nil, m, "data", corev1.PersistentVolumeReclaimDelete) {
				t.Errorf("%s, %+v: a volume that must be kept may be erased", kind, o)
			}
		}
	}
}

func TestPhases(t *testing.T) {
	volume := func(name string, phase corev1.PersistentVolumePhase, policy corev1.PersistentVolumeReclaimPolicy) *corev1.PersistentVolume {
		return &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedByAnnotation: Provisioner}},
			Spec:       corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{}, PersistentVolumeReclaimPolicy: policy},
			Status:     corev1.PersistentVolumeStatus{Phase: phase},
		}
	}
	volumes := []*corev1.PersistentVolume{
		volume("used", corev1.VolumeBound, "Delete"), volume("retained", corev1.VolumeReleased, "Retain"),
		volume("reclaimed", corev1.VolumeReleased, "Delete"),
		volume("deleted since the backup", corev1.VolumeBound, "Delete"), volume("erased by hand", corev1.VolumeReleased, "Retain"),
	}
	directories := []string{"used", "retained", "reclaimed", "made since the backup", "being made"}
	got := map[string]v1.VolumePhase{}
	for name, status := range wantedStatuses(volumes, map[string]string{"being made": "shop/new"}, directories, true) {
		got[name] = status.Phase
	}
	if want := (map[string]v1.VolumePhase{
		"used": v1.VolumeBound, "retained": v1.VolumeReleased, "being made": v1.VolumeBound,
		"deleted since the backup": v1.VolumeMissing, "made since the backup": v1.VolumeOrphaned,
	}); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if got := wantedStatuses(volumes, nil, nil, false)["used"].Phase; got != v1.VolumeBound {
		t.Errorf("a volume on a machine that cannot be asked is %s", got)
	}
}
