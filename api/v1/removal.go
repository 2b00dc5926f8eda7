package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Removal instructs a joined machine to clean itself up, because its cluster was deleted. It outlives the cluster,
// and is deleted once the machine has cleaned up. Its name is the machine's ID.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=wetdock
// +kubebuilder:printcolumn:name="Project",type=string,JSONPath=`.spec.project`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Started",type=boolean,JSONPath=`.status.started`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Removal struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change"
	Spec RemovalSpec `json:"spec"`
	// +optional
	Status RemovalStatus `json:"status,omitzero"`
}

// RemovalList is a list of removals.
//
// +kubebuilder:object:root=true
type RemovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Removal `json:"items"`
}

// RemovalSpec identifies the machine and its former cluster.
type RemovalSpec struct {
	Project string `json:"project"`
	Cluster string `json:"cluster"`
	// +kubebuilder:validation:Pattern=`^[a-z2-7]{10}$`
	ClusterID string `json:"clusterID"`
	NodeName  string `json:"nodeName"`
	// EraseVolumes names the only volumes that the machine may erase.
	// +optional
	EraseVolumes []string `json:"eraseVolumes,omitempty"`
}

// RemovalStatus is the progress of the cleanup.
type RemovalStatus struct {
	// Started is true once the machine has begun to clean up. It will then finish even if it reboots.
	// +optional
	Started bool `json:"started,omitempty"`
}
