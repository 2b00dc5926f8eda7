package v1

import (
	"cmp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Backup is a copy of one cluster's etcd, keys and spec. It is Ready once stored, and Stalled if it failed.
// It does not include the contents of the cluster's volumes. It outlives its cluster, and deleting it deletes its file.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=wetdock
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Size",type=integer,JSONPath=`.status.size`
// +kubebuilder:printcolumn:name="Taken",type=date,JSONPath=`.status.taken`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 100",message="metadata.name may have at most 100 characters"
type Backup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; make another backup"
	Spec BackupSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status BackupStatus `json:"status,omitzero"`
}

// ManagementData is the cluster name of a Backup, in the system namespace, of the service's own objects.
const ManagementData = "management"

// OfManagement reports whether this is a backup of the management data.
func (b *Backup) OfManagement() bool {
	return b.Namespace == SystemNamespace && b.Spec.Cluster == ManagementData
}

// Time returns when the backup was taken or, until it is stored, when it was requested.
func (b *Backup) Time() time.Time {
	if b.Status.Taken != nil {
		return b.Status.Taken.Time
	}
	return b.CreationTimestamp.Time
}

// BelongsTo reports whether the backup is of this cluster, and not of an earlier one with the same name.
func (b *Backup) BelongsTo(c *Cluster) bool {
	if b.Namespace != c.Namespace || b.Spec.Cluster != c.Name {
		return false
	}
	if b.Status.ClusterID != "" {
		return b.Status.ClusterID == c.Status.ID
	}
	return !b.CreationTimestamp.Before(&c.CreationTimestamp)
}

// QuotaSize returns the bytes that the backup counts against its project's quota.
func (b *Backup) QuotaSize() int64 {
	if b.Status.Expires != nil {
		return 0
	}
	return b.Status.Size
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
// +kubebuilder:validation:Enum=Manual;Schedule;Upgrade;Restore;Rotation;Deletion;Change
type BackupReason string

// The reasons.
const (
	BackupManual   BackupReason = "Manual"
	BackupSchedule BackupReason = "Schedule"
	BackupUpgrade  BackupReason = "Upgrade"
	// BackupRestore holds the data that an in-place restore replaced.
	BackupRestore BackupReason = "Restore"
	// BackupRotation holds a cluster with its new keys.
	BackupRotation BackupReason = "Rotation"
	// BackupDeletion is the last backup of a deleted cluster.
	BackupDeletion BackupReason = "Deletion"
	// BackupChange holds the management data after a change of keys, machines, roles or rules.
	BackupChange BackupReason = "Change"
)

// BackupSpec says what to back up.
type BackupSpec struct {
	// Cluster names a Cluster in the same project.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Cluster string `json:"cluster"`
	// +kubebuilder:default=Manual
	// +optional
	Reason BackupReason `json:"reason,omitempty"`
	// ImportID is set by wetdock backup import. No new backup is taken: the store already has the file, with this ID in its name.
	// +kubebuilder:validation:Pattern=`^[a-z2-7]{10}$`
	// +optional
	ImportID string `json:"importID,omitempty"`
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
	// Taken is when the backup was taken.
	// +optional
	Taken *metav1.MicroTime `json:"taken,omitempty"`
	// Expires is when the service deletes the backup. Only the automatic backups of a deleted cluster expire,
	// and they do not count against the quota.
	// +optional
	Expires *metav1.Time `json:"expires,omitempty"`
	// Store is the ID of the store that holds the backup.
	// +optional
	Store string `json:"store,omitempty"`
	// Key is the ID of the key that the backup is encrypted with.
	// +optional
	Key string `json:"key,omitempty"`
	// ClusterID distinguishes the backup's cluster from a later one with the same name.
	// +optional
	ClusterID string `json:"clusterID,omitempty"`
	// ClusterSpec is the cluster's spec, with the version and the ranges that were in use.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	ClusterSpec *ClusterSpec `json:"clusterSpec,omitempty"`
}

// DefaultBackupsKept is how many scheduled backups are kept, unless the policy sets a number.
const DefaultBackupsKept = 7

// BackupPolicy says when a cluster is backed up automatically.
type BackupPolicy struct {
	// Schedule is in cron format, such as "0 3 * * *", in UTC unless it starts like "TZ=Europe/Berlin ".
	// The default is once a day. "off" disables scheduled backups, and keeps those that exist.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Schedule string `json:"schedule,omitempty"`
	// Keep is how many scheduled backups are kept. The default is 7.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	// +optional
	Keep int32 `json:"keep,omitempty"`
}

// ConditionLastBackup appears on a Cluster that is being deleted, once its last backup is stored or abandoned.
const ConditionLastBackup = "LastBackup"

// BackupsOff is the schedule that turns automatic backups off. An empty schedule means the default one.
const BackupsOff = "off"

// Off reports whether automatic backups are turned off.
func (p BackupPolicy) Off() bool { return strings.EqualFold(p.Schedule, BackupsOff) }

// Kept returns how many of a cluster's scheduled backups are kept.
func (p BackupPolicy) Kept() int32 { return cmp.Or(p.Keep, DefaultBackupsKept) }

// ComingBackup is the next scheduled backup.
type ComingBackup struct {
	// Schedule is the schedule from which Due was computed.
	Schedule string      `json:"schedule"`
	Due      metav1.Time `json:"due"`
}

// Restore is what an operation restores.
type Restore struct {
	// Backup names a Backup in the same project.
	Backup string `json:"backup"`
	// Version is that backup's Kubernetes version.
	// +optional
	Version string `json:"version,omitempty"`
	// RollsBack is true if the restore undoes an upgrade. It then resets the spec's version, or pauses the channel's upgrades.
	// +optional
	RollsBack bool `json:"rollsBack,omitempty"`
	// PriorBackup names the backup of the data that the restore replaces. It is cleared if that could not be made.
	// +optional
	PriorBackup string `json:"priorBackup,omitempty"`
	// PriorBackupRequired makes the restore fail if readable data cannot be backed up first.
	// +optional
	PriorBackupRequired bool `json:"priorBackupRequired,omitempty"`
	// SuspendedCronJobs counts the CronJobs that were suspended because the original cluster still exists.
	// +optional
	SuspendedCronJobs int32 `json:"suspendedCronJobs,omitempty"`
}
