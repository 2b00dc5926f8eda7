package v1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Project is a tenant: the namespace of the same name, and its quota. Its users are the subjects of that
// namespace's RoleBindings. Its deletion waits until it has no clusters and no volumes on the service's host.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=wetdock
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must be 1 to 63 lower-case letters, digits and dashes, and start and end with a letter or digit"
// +kubebuilder:validation:XValidation:rule="!self.metadata.name.startsWith('kube-') && !self.metadata.name.startsWith('wetdock-')",message="names that start with kube- or wetdock- are the service's own; choose another"
type Project struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec ProjectSpec `json:"spec,omitzero"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ProjectStatus `json:"status,omitzero"`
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
	// HostPorts are the ports of the service's host that local machines may use as a registry or proxy.
	// The project named default may use any port.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:Minimum=1
	// +kubebuilder:validation:items:Maximum=65535
	// +listType=set
	// +optional
	HostPorts []int32 `json:"hostPorts,omitempty"`
}

// Quota limits what a project may have. Lowering it deletes nothing, but prevents further growth.
// The service fills in the defaults once, when it first sees a project other than default. Remove a field to lift its limit.
type Quota struct {
	// Clusters is the maximum number of clusters, including stopped ones. A new project gets 5.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Clusters *int32 `json:"clusters,omitempty"`
	// LocalNodes is the maximum number of local machines in all the project's clusters. If it is unset, only the operator can add any:
	// whoever may run a pod on a local machine can become root on the service's host.
	// +kubebuilder:validation:Minimum=0
	// +optional
	LocalNodes *int32 `json:"localNodes,omitempty"`
	// ExternalAddresses is the maximum number of addresses from all external pools. The default is no limit.
	// +kubebuilder:validation:Minimum=0
	// +optional
	ExternalAddresses *int32 `json:"externalAddresses,omitempty"`
	// BackupSpace is the maximum total size of the project's backups. A new project gets 20Gi.
	// +optional
	BackupSpace *resource.Quantity `json:"backupSpace,omitempty"`
	// ImageSpace is the maximum total size of the image archives that are loaded into the project's clusters. A new project gets 10Gi.
	// +optional
	ImageSpace *resource.Quantity `json:"imageSpace,omitempty"`
	// EtcdSize is the largest spec.etcd.quota that each of its clusters may have. A new project gets 2Gi.
	// +optional
	EtcdSize *resource.Quantity `json:"etcdSize,omitempty"`
}

// ProjectStatus says whether the project is set up as its spec says.
type ProjectStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// BlocksProjectDeletion reports whether a volume's data is on the service's host, and nobody has asked to erase it.
func BlocksProjectDeletion(v Volume) bool {
	return v.Spec.MachineType == MachineLocal && v.DeletionTimestamp == nil
}
