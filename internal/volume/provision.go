package volume

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/events"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// Provisioner is the name that StorageClasses give for these volumes.
const Provisioner = "wetdock.io/local"

const (
	provisionerAnnotation   = "volume.kubernetes.io/storage-provisioner"
	selectedNodeAnnotation  = "volume.kubernetes.io/selected-node"
	lostAnnotation          = "wetdock.io/lost"
	provisionedByAnnotation = "pv.kubernetes.io/provisioned-by"
)

func needsProvisioning(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Annotations[provisionerAnnotation] == Provisioner && claim.Annotations[selectedNodeAnnotation] != "" &&
		claim.Spec.VolumeName == "" && claim.Spec.StorageClassName != nil && claim.DeletionTimestamp == nil
}

func needsReclaiming(pv *corev1.PersistentVolume) bool {
	return pv.Annotations[provisionedByAnnotation] == Provisioner && pv.Status.Phase == corev1.VolumeReleased &&
		pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
}

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

// unsupported explains why a directory cannot satisfy a claim. It returns "" for a supported claim.
func unsupported(spec corev1.PersistentVolumeClaimSpec) string {
	switch {
	case spec.VolumeMode != nil && *spec.VolumeMode == corev1.PersistentVolumeBlock:
		return "this class creates directories, not block devices; use volumeMode Filesystem"
	case slices.Contains(spec.AccessModes, corev1.ReadWriteMany), slices.Contains(spec.AccessModes, corev1.ReadOnlyMany):
		return "this class creates directories on one node; use the access mode ReadWriteOnce"
	case spec.DataSource != nil || spec.DataSourceRef != nil:
		return "this class creates empty directories; remove the claim's data source"
	}
	return ""
}

// refusedClaims holds the UIDs of the claims that have a current warning.
var refusedClaims = cache.NewExpiring()

// refuse warns of a claim that cannot be provisioned. It does so again once the Event has expired, which takes an hour.
func refuse(ctx context.Context, api *clusterclient.Client, claim *corev1.PersistentVolumeClaim, why string) error {
	if _, warned := refusedClaims.Get(claim.UID); warned {
		return nil
	}
	err := warnClaim(ctx, api, claimRef(claim), "ProvisioningFailed", why)
	if err == nil {
		refusedClaims.Set(claim.UID, nil, 61*time.Minute)
	}
	return err
}

func provision(ctx context.Context, api *clusterclient.Client, claim *corev1.PersistentVolumeClaim, machines []v1.Machine) error {
	i := slices.IndexFunc(machines, func(m v1.Machine) bool {
		return m.Spec.NodeName == claim.Annotations[selectedNodeAnnotation] && !m.Leaving()
	})
	if i < 0 {
		// Without the annotation, the scheduler chooses again.
		delete(claim.Annotations, selectedNodeAnnotation)
		return api.Update(ctx, claim)
	}
	var class storagev1.StorageClass
	if err := api.APIReader.Get(ctx, client.ObjectKey{Name: *claim.Spec.StorageClassName}, &class); err != nil {
		return err
	}
	var dir agentapi.Volume
	if err := callAgent(ctx, api, machines[i].Spec.ID, agentapi.RouteCreateVolume, &dir, volumeName(claim)); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(api.Create(ctx, volumeFor(claim, &class, machines[i].Spec, dir.Path)))
}

func volumeFor(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass, m v1.MachineSpec, path string) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: volumeName(claim), Labels: map[string]string{v1.ManagedByLabel: v1.Manager},
			Annotations: map[string]string{
				provisionedByAnnotation: Provisioner, v1.MachineAnnotation: m.ID,
				v1.DescriptionAnnotation: "A directory on the node " + m.NodeName + ", whose size is not enforced. " +
					"Without it, or without that node, its claim has no data. To remove it, delete the claim.",
			},
		},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName: class.Name, AccessModes: claim.Spec.AccessModes,
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: claim.Spec.Resources.Requests[corev1.ResourceStorage]},
			ClaimRef:               claimRef(claim),
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: path}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{
					{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{m.NodeName}},
				},
			}}}},
		},
	}
	if class.ReclaimPolicy != nil {
		pv.Spec.PersistentVolumeReclaimPolicy = *class.ReclaimPolicy
	}
	return pv
}

func claimRef(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
	}
}

// warnClaim posts a warning Event on a claim. The Event's fixed name prevents duplicates.
func warnClaim(ctx context.Context, api *clusterclient.Client, claim *corev1.ObjectReference, reason, why string) error {
	return events.Event{Type: corev1.EventTypeWarning, Reason: reason, Message: why}.Create(ctx, events.Target{
		Client: api, Source: Provisioner, About: *claim,
		Meta: metav1.ObjectMeta{Namespace: claim.Namespace, Name: string(claim.UID) + "." + strings.ToLower(reason)},
	})
}

func callAgent(ctx context.Context, api *clusterclient.Client, machineID, route string, result any, args ...string) error {
	agent, req, err := api.Agent(ctx, machineID, route, args...)
	if err == nil {
		err = rpc.Call(agent, req, result)
	}
	if err != nil {
		return fmt.Errorf("%s %s on machine %s: %w", route, args, machineID, err)
	}
	return nil
}
