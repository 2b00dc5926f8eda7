package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BuiltInNodePool is the pool of a cluster's local machines. Its size is the Cluster's spec.nodes.
const BuiltInNodePool = "default"

// NodePool is a group of like machines of one cluster, which the service creates and deletes.
// The service writes the built-in pool from its Cluster, and undoes any other change to it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=wetdock
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Wanted",type=integer,JSONPath=`.spec.nodes`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Scaled")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec NodePoolSpec `json:"spec"`
	// +optional
	Status NodePoolStatus `json:"status,omitzero"`
}

// NodePoolName is the name of the object behind a cluster's pool.
func NodePoolName(cluster, pool string) string { return cluster + "." + pool }

// NodePoolList is a list of node pools.
//
// +kubebuilder:object:root=true
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodePool `json:"items"`
}

// NodePoolSpec is what a pool should hold.
type NodePoolSpec struct {
	// Cluster names a Cluster in the same project.
	Cluster string `json:"cluster"`
	// ClusterID is that Cluster's id, so that a re-created name inherits nothing.
	ClusterID string `json:"clusterID"`
	// Nodes is the number of machines.
	//
	// +kubebuilder:validation:Minimum=0
	Nodes int32 `json:"nodes"`
}

// ConditionScaled, on a NodePool, is true while it has the wanted number of machines. Their health is in their own conditions.
const ConditionScaled = "Scaled"

// NodePoolStatus is what a pool holds.
type NodePoolStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// ClusterGeneration is that of the Cluster's spec that the conditions were checked with.
	ClusterGeneration int64 `json:"clusterGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Nodes counts its machines, including those that are being removed.
	Nodes int32 `json:"nodes"`
}
