package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Backup is a copy of one cluster's etcd, keys and spec. It is Ready once stored, and Stalled if it failed.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=wetdock
type Backup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; make another backup"
	Spec BackupSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status BackupStatus `json:"status,omitzero"`
}

// BackupList is a list of backups.
//
// +kubebuilder:object:root=true
type BackupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Backup `json:"items"`
}

// BackupReason says why a backup was made.
// +kubebuilder:validation:Enum=Manual;Schedule;Upgrade
type BackupReason string

// The reasons.
const (
	BackupManual   BackupReason = "Manual"
	BackupSchedule BackupReason = "Schedule"
	BackupUpgrade  BackupReason = "Upgrade"
)

// BackupSpec says what to back up.
type BackupSpec struct {
	// Cluster names a Cluster in the same project.
	// +kubebuilder:validation:MaxLength=40
	Cluster string `json:"cluster"`
	// +kubebuilder:default=Manual
	// +optional
	Reason BackupReason `json:"reason,omitempty"`
}

// BackupStatus describes what was stored.
type BackupStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Version is the cluster's Kubernetes version.
	// +optional
	Version string `json:"version,omitempty"`
	// Size is in bytes, as stored.
	// +optional
	Size int64 `json:"size,omitempty"`
}

// BackupPolicy says when a cluster is backed up by itself.
type BackupPolicy struct {
	// Schedule is in cron's form, such as "0 3 * * *".
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Schedule string `json:"schedule,omitempty"`
}

// Restore is what an operation restores.
type Restore struct {
	// Backup names a Backup in the same project.
	Backup string `json:"backup"`
}
