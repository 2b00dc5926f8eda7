package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/guest"
)

// Loss says what data the cluster's spec would destroy, in words that follow "this". It is empty if there is none.
func (r *Reconciler) Loss(ctx context.Context, c *v1.Cluster) (string, error) {
	machines, err := r.Records.Machines(ctx, c.Status.ID)
	if err != nil {
		return "", err
	}
	_, leaving := decideScale(c.Name, int(c.Spec.Nodes), machines)
	if leaving = slices.DeleteFunc(leaving, func(m v1.Machine) bool { return m.Status.AdmittedAt == nil }); len(leaving) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var volumes corev1.PersistentVolumeList
	if g := r.Guests.Get(c.Status.ID); g == nil || g.Fresh.List(ctx, &volumes) != nil {
		return "deletes the volumes of the nodes that go, if they have any; the cluster cannot be asked now", nil // The user decides.
	}
	return describeLoss(leaving, volumes.Items), nil
}

func describeLoss(leaving []v1.Machine, volumes []corev1.PersistentVolume) string {
	const most = 5
	var lost []string
	for _, pv := range volumes {
		i := slices.IndexFunc(leaving, func(m v1.Machine) bool { return m.Spec.ID == pv.Annotations[guest.MachineAnnotation] })
		doomed := pv.Status.Phase == corev1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
		if i < 0 || doomed {
			continue
		}
		name := pv.Name
		if claim := pv.Spec.ClaimRef; claim != nil {
			name = claim.Namespace + "/" + claim.Name
		}
		lost = append(lost, name+" on "+leaving[i].Spec.NodeName)
	}
	if slices.Sort(lost); len(lost) > most {
		lost = append(lost[:most], fmt.Sprint(len(lost)-most, " more"))
	}
	if len(lost) == 0 {
		return ""
	}
	return "deletes the volumes of the nodes that go: " + strings.Join(lost, ", ")
}
