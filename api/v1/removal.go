package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Removal orders a joined machine to clean itself, because its cluster was deleted. It is the one thing that
// outlives a cluster, and goes when the machine has obeyed. Its name is the machine's id.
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

// RemovalSpec says what the machine was.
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

// RemovalStatus is how far the machine has got.
type RemovalStatus struct {
	// Started tells that the machine has taken the order, and will finish even through a reboot.
	// +optional
	Started bool `json:"started,omitempty"`
}
