// Package volumes provisions the default StorageClass: a folder on the node that the scheduler chose.
package volumes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/guest"
	"github.com/wetdock/wetdock/internal/wire"
)

// Provisioner is the name that StorageClasses give for these volumes.
const Provisioner = "wetdock.io/local"

const (
	provisionerAnnotation   = "volume.kubernetes.io/storage-provisioner"
	selectedNodeAnnotation  = "volume.kubernetes.io/selected-node"
	lostAnnotation          = "wetdock.io/lost"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
)

// Sync makes a volume for each claim that waits for one, and deletes those that were released.
func Sync(ctx context.Context, g *guest.Guest, machines []v1.Machine) error {
	var claims corev1.PersistentVolumeClaimList
	var volumes corev1.PersistentVolumeList
	if err := errors.Join(g.List(ctx, &claims), g.List(ctx, &volumes)); err != nil {
		return err
	}
	var errs []error
	made := map[string]bool{}
	for i := range volumes.Items {
		pv := &volumes.Items[i]
		if made[pv.Name] = true; released(pv) {
			errs = append(errs, remove(ctx, g, pv, machines))
		} else if lost(pv, machines) {
			errs = append(errs, mourn(ctx, g, pv))
		}
	}
	for i := range claims.Items {
		if claim := &claims.Items[i]; waiting(claim) && !made[volumeName(claim)] {
			errs = append(errs, provision(ctx, g, claim, machines))
		}
	}
	return errors.Join(errs...)
}

func waiting(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Annotations[provisionerAnnotation] == Provisioner && claim.Annotations[selectedNodeAnnotation] != "" &&
		claim.Spec.VolumeName == "" && claim.Spec.StorageClassName != nil && claim.DeletionTimestamp == nil
}

func released(pv *corev1.PersistentVolume) bool {
	return pv.Annotations[provisionedByAnnotation] == Provisioner && pv.Status.Phase == corev1.VolumeReleased &&
		pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

// lost is true of a claimed volume whose machine has gone, until its claim has been told.
func lost(pv *corev1.PersistentVolume, machines []v1.Machine) bool {
	return pv.Annotations[provisionedByAnnotation] == Provisioner && pv.Annotations[lostAnnotation] == "" && pv.Spec.ClaimRef != nil &&
		!onOneOf(pv, machines)
}

func onOneOf(pv *corev1.PersistentVolume, machines []v1.Machine) bool {
	return slices.ContainsFunc(machines, func(m v1.Machine) bool { return m.Spec.ID == pv.Annotations[guest.MachineAnnotation] })
}

// mourn leaves the claim to its owner: an empty folder in its place would hide the loss.
func mourn(ctx context.Context, g *guest.Guest, pv *corev1.PersistentVolume) error {
	const why = "the volume's data went with its node; delete the claim to get a new, empty volume"
	if err := warn(ctx, g, pv.Spec.ClaimRef, "VolumeLost", why); err != nil {
		return err
	}
	pv.Annotations[lostAnnotation] = why
	return g.Update(ctx, pv)
}

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

// unsupported names what a folder cannot give.
func unsupported(spec corev1.PersistentVolumeClaimSpec) string {
	switch {
	case spec.VolumeMode != nil && *spec.VolumeMode == corev1.PersistentVolumeBlock:
		return "this class makes folders, not block devices; use volumeMode Filesystem"
	case slices.Contains(spec.AccessModes, corev1.ReadWriteMany), slices.Contains(spec.AccessModes, corev1.ReadOnlyMany):
		return "this class makes folders on one node; use the access mode ReadWriteOnce"
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return "this class makes empty folders; remove the claim's data source"
	}
	return ""
}

func provision(ctx context.Context, g *guest.Guest, claim *corev1.PersistentVolumeClaim, machines []v1.Machine) error {
	if why := unsupported(claim.Spec); why != "" {
		return warn(ctx, g, claimRef(claim), "ProvisioningFailed", why)
	}
	i := slices.IndexFunc(machines, func(m v1.Machine) bool { return m.Spec.NodeName == claim.Annotations[selectedNodeAnnotation] })
	if i < 0 {
		// Without the annotation, the scheduler chooses again.
		delete(claim.Annotations, selectedNodeAnnotation)
		return g.Update(ctx, claim)
	}
	var class storagev1.StorageClass
	if err := g.Fresh.Get(ctx, client.ObjectKey{Name: *claim.Spec.StorageClassName}, &class); err != nil {
		return err
	}
	var folder wire.Volume
	if err := ask(ctx, g, machines[i].Spec.ID, wire.RouteMakeVolume, volumeName(claim), &folder); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(g.Create(ctx, volumeFor(claim, &class, machines[i].Spec, folder.Path)))
}

func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, m v1.MachineSpec, path string) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: volumeName(claim), Labels: map[string]string{guest.ManagedByLabel: guest.Manager},
			Annotations: map[string]string{
				provisionedByAnnotation: Provisioner, guest.MachineAnnotation: m.ID,
				guest.DescriptionAnnotation: "A folder on the node " + m.NodeName + ", whose size is not enforced. " +
					"Without it, or without that node, its claim's data is lost. To remove it, delete the claim.",
			},
		},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class.Name, AccessModes: claim.Spec.AccessModes,
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: claim.Spec.Resources.Requests[corev1.ResourceStorage]},
			ClaimRef:               claimRef(claim),
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: path}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{m.NodeName}}},
			}}}},
		},
	}
	if class.ReclaimPolicy != nil {
		pv.Spec.PersistentVolumeReclaimPolicy = *class.ReclaimPolicy
	}
	return pv
}

func claimRef(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
}

// warn tells a claim's owner. The Event's fixed name keeps it to one.
func warn(ctx context.Context, g *guest.Guest, claim *corev1.ObjectReference, reason, why string) error {
	now := metav1.Now()
	return client.IgnoreAlreadyExists(g.Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: claim.Namespace, Name: string(claim.UID) + "." + strings.ToLower(reason)},
		InvolvedObject: *claim, Type: corev1.EventTypeWarning, Reason: reason, Message: why,
		Source: corev1.EventSource{Component: Provisioner}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}))
}

// remove deletes the folder first and its record last. A machine that is gone took the folder with it.
func remove(ctx context.Context, g *guest.Guest, pv *corev1.PersistentVolume, machines []v1.Machine) error {
	if onOneOf(pv, machines) {
		if err := ask(ctx, g, pv.Annotations[guest.MachineAnnotation], wire.RouteRemoveVolume, pv.Name, nil); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(g.Delete(ctx, pv))
}

func ask(ctx context.Context, g *guest.Guest, machineID, route, name string, result any) error {
	agent, req, err := g.Agent(ctx, machineID, route, name)
	if err == nil {
		err = wire.Call(agent, req, result)
	}
	if err != nil {
		return fmt.Errorf("volume %s: %w", name, err)
	}
	return nil
}
