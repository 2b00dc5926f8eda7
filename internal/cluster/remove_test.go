package cluster

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/guest"
)

func TestNoMachineIsAwaitedForLong(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		age           time.Duration
		started, want bool
	}{
		"just ordered":           {time.Second, false, true},
		"offline":                {3 * time.Second, false, false},
		"cleaning itself":        {20 * time.Second, true, true},
		"cut off while it did":   {31 * time.Second, true, false},
		"the clock was set back": {-time.Hour, true, false},
	} {
		r := v1.Removal{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-c.age))}, Status: v1.RemovalStatus{Started: c.started}}
		if got := awaited([]v1.Removal{r}, now) != nil; got != c.want {
			t.Errorf("%s: awaited is %t", name, got)
		}
	}
}

func TestDescribeLoss(t *testing.T) {
	leaving := []v1.Machine{{Spec: v1.MachineSpec{ID: "going", NodeName: "dev-2"}}}
	volume := func(machine, claim string, phase corev1.PersistentVolumePhase) corev1.PersistentVolume {
		return corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{guest.MachineAnnotation: machine}},
			Spec:       corev1.PersistentVolumeSpec{ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: claim}, PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete},
			Status:     corev1.PersistentVolumeStatus{Phase: phase},
		}
	}
	volumes := []corev1.PersistentVolume{volume("staying", "a", corev1.VolumeBound), volume("going", "b", corev1.VolumeReleased)}
	if got := describeLoss(leaving, volumes); got != "" {
		t.Errorf("with nothing to lose: %q", got)
	}
	for i := range 7 {
		volumes = append(volumes, volume("going", fmt.Sprint(i), corev1.VolumeBound))
	}
	const want = "deletes the volumes of the nodes that go: shop/0 on dev-2, shop/1 on dev-2, shop/2 on dev-2, shop/3 on dev-2, shop/4 on dev-2, 2 more"
	if got := describeLoss(leaving, volumes); got != want {
		t.Errorf("got %q", got)
	}
}
