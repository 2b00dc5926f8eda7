package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Cluster is a Kubernetes cluster whose control plane wetdock hosts.
// Its admin kubeconfig appears beside it, in the Secret NAME-kubeconfig.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.nodes,statuspath=.status.localNodes
// +kubebuilder:resource:categories=wetdock
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Ready nodes",type=integer,JSONPath=`.status.readyNodes`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`,priority=1
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="!has(self.spec.version) || has(oldSelf.spec.version) && self.spec.version == oldSelf.spec.version || !has(oldSelf.status.version) || int(self.spec.version.split('.')[1]) >= int(oldSelf.status.version.split('.')[1])",fieldPath=".spec.version",message="is older than the cluster, and Kubernetes cannot be downgraded; restore a backup from before the upgrade"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')",message="metadata.name must be 1 to 40 lower-case letters, digits and dashes, and start and end with a letter or digit"
type Cluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Spec ClusterSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status ClusterStatus `json:"status,omitzero"`
}

// KubeconfigSecret names the Secret that holds the admin kubeconfig.
func (c *Cluster) KubeconfigSecret() string { return c.Name + "-kubeconfig" }

// ClusterList is a list of clusters.
//
// +kubebuilder:object:root=true
type ClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cluster `json:"items"`
}

// ClusterStatus is what the service has decided and observed.
type ClusterStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Phase sums up the conditions in one word: Creating, Ready, NotReady, Stalled, Unknown, Stopping, Stopped, Starting,
	// Upgrading, Restoring, Rotating or Deleting.
	Phase Phase `json:"phase,omitempty"`
	// Deletion is present while the cluster is being deleted.
	Deletion *Deletion `json:"deletion,omitempty"`

	// ID is random. Everything that wetdock creates for the cluster carries it.
	// +optional
	ID string `json:"id,omitempty"`
	// Version is the exact Kubernetes version of the control plane.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	Version string `json:"version,omitempty"`
	// Stopped is true while nothing of the cluster is meant to run.
	// +optional
	Stopped bool `json:"stopped,omitempty"`
	// ComingUpgrade announces an upgrade.
	// +optional
	ComingUpgrade *ComingUpgrade `json:"comingUpgrade,omitempty"`
	// ComingBackup is the next one of the schedule.
	// +optional
	ComingBackup *ComingBackup `json:"comingBackup,omitempty"`
	// Operations are the recent ones, newest first.
	// +optional
	Operations []Operation `json:"operations,omitempty"`
	// Endpoint is the API server's address.
	// +optional
	Endpoint string `json:"endpoint,omitempty"`
	// Network holds the ranges in use.
	// +optional
	Network Ranges `json:"network,omitzero"`
	// Etcd is empty unless etcd has ever been full.
	// +optional
	Etcd EtcdStatus `json:"etcd,omitzero"`
	// Replicas counts the control plane's members. It is 0 until the plane has first served.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`
	// ReadyReplicas counts those that serve.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// Warnings name the guarantees that the host cluster does not provide.
	// +optional
	Warnings []string `json:"warnings,omitempty"`
	// Nodes counts all machines, local and joined.
	// +optional
	Nodes int32 `json:"nodes"`
	// ReadyNodes counts the machines that are Ready.
	// +optional
	ReadyNodes int32 `json:"readyNodes"`
	// LocalNodes counts the local machines.
	// +optional
	LocalNodes int32 `json:"localNodes"`
	// Images are the loaded and the pending archives, oldest first. Every node gets them.
	// +optional
	Images []Image `json:"images,omitempty"`
	// Accepted is the last valid spec. The cluster runs on it while a newer one is refused.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Accepted *ClusterSpec `json:"accepted,omitempty"`
	// AcceptedGeneration is that spec's generation.
	// +optional
	AcceptedGeneration int64 `json:"acceptedGeneration,omitempty"`
}

// Ranges are a cluster's address ranges, in CIDR form.
type Ranges struct {
	// NodeRange holds the machines' wetdock addresses. It is absent until the cluster first has a machine or a load balancer.
	NodeRange string `json:"nodeRange,omitempty"`
	// PodRange holds the pods' addresses.
	PodRange string `json:"podRange"`
	// ServiceRange holds the Services' addresses.
	ServiceRange string `json:"serviceRange"`
}

// Image is an archive from wetdock image load.
type Image struct {
	// SHA256 is the archive's digest.
	SHA256 string `json:"sha256"`
	// Names are the images in it.
	Names []string `json:"names"`
	// Size is the archive's size in bytes.
	Size int64 `json:"size"`
	// Serial grows with each load, so that an archive that is loaded again is imported again.
	Serial int64 `json:"serial"`
	// Pending is true until a node has imported the archive. If every connected node fails to, the archive is dropped.
	// +optional
	Pending bool `json:"pending,omitempty"`
	// Error says why the archive is not loaded, while no node holds it and every connected one fails to import it. They keep trying.
	// +optional
	Error string `json:"error,omitempty"`
}

// Deletion is the progress of a cluster's deletion.
type Deletion struct {
	Step DeletionStep `json:"step"`
	// Message says what the step waits for.
	Message string `json:"message,omitempty"`
}

// DeletionStep is one step of a cluster's deletion.
type DeletionStep string

// The steps of a deletion.
const (
	DeletionLastBackup     DeletionStep = "LastBackup"
	DeletionLoadBalancers  DeletionStep = "LoadBalancers"
	DeletionMachines       DeletionStep = "Machines"
	DeletionRouter         DeletionStep = "Router"
	DeletionControlPlane   DeletionStep = "ControlPlane"
	DeletionCredentials    DeletionStep = "Credentials"
	DeletionJoinedMachines DeletionStep = "JoinedMachines"
)

// DeletionSteps lists the steps in order.
func DeletionSteps() []DeletionStep {
	return []DeletionStep{
		DeletionLastBackup, DeletionLoadBalancers, DeletionMachines, DeletionRouter, DeletionControlPlane, DeletionCredentials, DeletionJoinedMachines,
	}
}

// Describe says what the step does.
func (s DeletionStep) Describe() string {
	return map[DeletionStep]string{
		DeletionLastBackup:     "taking a last backup",
		DeletionLoadBalancers:  "closing the load balancers",
		DeletionMachines:       "removing the machines",
		DeletionRouter:         "removing the router",
		DeletionControlPlane:   "removing the control plane",
		DeletionCredentials:    "removing the credentials",
		DeletionJoinedMachines: "waiting for joined machines to clean themselves",
	}[s]
}
