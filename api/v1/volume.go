package v1

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Volume is the data of one PersistentVolume: a directory on a machine. The service creates the object, which outlives
// its machine and its cluster for as long as the data does. Deleting it erases the data.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Claim",type=string,JSONPath=`.status.claim`
// +kubebuilder:printcolumn:name="Reclaim policy",type=string,JSONPath=`.status.reclaimPolicy`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Volume struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change"
	Spec VolumeSpec `json:"spec"`
	// +optional
	Status VolumeStatus `json:"status,omitzero"`
}

// VolumeList is a list of volumes.
//
// +kubebuilder:object:root=true
type VolumeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Volume `json:"items"`
}

// VolumeSpec says where the data is. The cluster and the node are empty if they cannot be determined from the disk.
type VolumeSpec struct {
	// PersistentVolume is the volume's name in the cluster, and that of its directory.
	// +kubebuilder:validation:Pattern=`^pvc-[0-9a-f-]{36}$`
	PersistentVolume string `json:"persistentVolume"`
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// +optional
	ClusterID string `json:"clusterID,omitempty"`
	// +optional
	NodeName string `json:"nodeName,omitempty"`
	// +kubebuilder:validation:Pattern=`^[a-z2-7]{10}$`
	MachineID   string      `json:"machineID"`
	MachineType MachineType `json:"machineType"`
}

// VolumePhase says what uses a volume.
// +kubebuilder:validation:Enum=Bound;Released;Orphaned;Kept;Missing
type VolumePhase string

// The phases.
const (
	// VolumeBound has a claim.
	VolumeBound VolumePhase = "Bound"
	// VolumeReleased has a PersistentVolume and no claim.
	VolumeReleased VolumePhase = "Released"
	// VolumeOrphaned is on a node whose cluster has no PersistentVolume for it, as after a restore.
	VolumeOrphaned VolumePhase = "Orphaned"
	// VolumeKept has outlived its node.
	VolumeKept VolumePhase = "Kept"
	// VolumeMissing has no directory where it should be.
	VolumeMissing VolumePhase = "Missing"
)

// VolumeStatus is the volume's last known state in its cluster.
type VolumeStatus struct {
	// +optional
	Phase VolumePhase `json:"phase,omitempty"`
	// Claim is the volume's last claim, as NAMESPACE/NAME.
	// +optional
	Claim string `json:"claim,omitempty"`
	// ReclaimPolicy is empty if it is not known.
	// +optional
	ReclaimPolicy corev1.PersistentVolumeReclaimPolicy `json:"reclaimPolicy,omitempty"`
	// Path is the directory, on the service's host for a local machine and on the machine for a joined one.
	// +optional
	Path string `json:"path,omitempty"`
}

// GiveUpVolumesAnnotation, on a Cluster, gives the consent that is needed to remove a node with volumes. It lists their
// PersistentVolumes' names, separated by commas. Those whose reclaim policy is Delete are then erased, and all others are kept.
// It is valid for one change, and the service removes it afterwards.
const GiveUpVolumesAnnotation = "wetdock.io/give-up-volumes"

// GivenUpVolumes reads GiveUpVolumesAnnotation.
func (c *Cluster) GivenUpVolumes() []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(c.Annotations[GiveUpVolumesAnnotation]), ",", " "))
}

// Leaving reports whether the machine is being removed. A machine that waits for consent keeps serving.
func (m *Machine) Leaving() bool {
	return m.DeletionTimestamp != nil && !slices.ContainsFunc(m.Status.Conditions, func(c metav1.Condition) bool {
		return c.Type == ConditionReady && Reason(c.Reason) == ReasonHoldsVolumes
	})
}
