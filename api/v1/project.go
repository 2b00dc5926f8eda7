package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Project is a tenant: the namespace of the same name, and its quota.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=wetdock
type Project struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec ProjectSpec `json:"spec,omitzero"`
}

// ProjectList is a list of projects.
//
// +kubebuilder:object:root=true
type ProjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Project `json:"items"`
}

// ProjectSpec is what the operator grants.
type ProjectSpec struct {
	// +optional
	Quota Quota `json:"quota,omitzero"`
}

// Quota bounds what a project may have.
type Quota struct {
	// BackupSpace is the size of all its backups together. The default is no limit.
	// +optional
	BackupSpace *resource.Quantity `json:"backupSpace,omitempty"`
}
