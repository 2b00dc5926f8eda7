package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Machine is what backs a node. The service creates it; deleting it drains and removes the node.
// A local one that holds volumes first waits for the Cluster's annotation wetdock.io/give-up-volumes.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=wetdock
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Tunnel",type=string,JSONPath=`.status.conditions[?(@.type=="TunnelConnected")].status`
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.spec.address`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:validation:XValidation:rule="self.metadata.name == self.spec.cluster + '.' + self.spec.nodeName",message="metadata.name must be CLUSTER.NODE"
type Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; remove the machine and add another"
	Spec MachineSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status MachineStatus `json:"status,omitzero"`
}

// MachineName is the name of the Machine behind a cluster's node.
func MachineName(cluster, node string) string { return cluster + "." + node }

// ProviderID is the spec.providerID of the machine's Node.
func (s MachineSpec) ProviderID() string { return "wetdock://" + s.ClusterID + "/" + s.ID }

// MachineList is a list of machines.
//
// +kubebuilder:object:root=true
type MachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Machine `json:"items"`
}

// MachineType says where a machine runs.
// +kubebuilder:validation:Enum=Local;Joined
type MachineType string

// The types of machine.
const (
	// MachineLocal is a set of namespaces on the service's host.
	MachineLocal MachineType = "Local"
	// MachineJoined is a Linux host that ran wetdock node join.
	MachineJoined MachineType = "Joined"
)

// MachineSpec is fixed when the machine is created.
type MachineSpec struct {
	// ID is random, and is the name in the machine's certificate.
	// +kubebuilder:validation:Pattern=`^[a-z2-7]{10}$`
	ID string `json:"id"`
	// Cluster names a Cluster in the same project.
	// +kubebuilder:validation:MaxLength=40
	Cluster string `json:"cluster"`
	// ClusterID is that Cluster's id, so that a re-created name inherits nothing.
	// +kubebuilder:validation:Pattern=`^[a-z2-7]{10}$`
	ClusterID string `json:"clusterID"`
	// NodeName is the Node's name.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	NodeName string      `json:"nodeName"`
	Type     MachineType `json:"type"`
	// Address is the machine's wetdock address, its Node's InternalIP.
	// +kubebuilder:validation:Format=ipv4
	Address string `json:"address"`
	// PodRange holds the addresses of this machine's pods.
	// +kubebuilder:validation:Format=cidr
	PodRange string `json:"podRange"`
	// Architecture is the machine's CPU architecture.
	// +kubebuilder:validation:Enum=amd64;arm64
	Architecture string `json:"architecture"`
}

// MachineStatus is what the service knows of a machine.
type MachineStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ClusterGeneration is that of the Cluster's spec that the conditions were checked with.
	// +optional
	ClusterGeneration int64 `json:"clusterGeneration,omitempty"`
	// Version is the Kubernetes version that the machine is to run.
	// +optional
	Version string `json:"version,omitempty"`
	// +optional
	Upgrade *MachineUpgrade `json:"upgrade,omitempty"`
	// AdmittedAt is when the machine got its identity.
	// +optional
	AdmittedAt *metav1.Time `json:"admittedAt,omitempty"`
	// Reenrolling is true while a local machine has lost its identity file, and may trade a new token for another.
	// +optional
	Reenrolling bool `json:"reenrolling,omitempty"`
	// Identity is that of the certificate which the machine last used.
	// +optional
	Identity *Validity `json:"identity,omitempty"`
	// Rotation is the latest rotation of the cluster's keys for which the machine is to restart its kubelet.
	// +optional
	Rotation int64 `json:"rotation,omitempty"`
	// DrainStarted is when the Node of a machine that is being removed was cordoned.
	// +optional
	DrainStarted *metav1.Time `json:"drainStarted,omitempty"`
	// Attempts is present while a local machine that was not admitted in time has been replaced or given up.
	// +optional
	Attempts *Attempts `json:"attempts,omitempty"`
	// FailingProgram names the program on the machine that keeps crashing, if there is one.
	FailingProgram string `json:"failingProgram,omitempty"`
	// Tunnel is present while the tunnel is up.
	// +optional
	Tunnel *Tunnel `json:"tunnel,omitempty"`
	// Agent is what the machine last reported about itself.
	// +optional
	Agent AgentReport `json:"agent,omitzero"`
}

// Validity is a certificate's life.
type Validity struct {
	IssuedAt  metav1.Time `json:"issuedAt"`
	ExpiresAt metav1.Time `json:"expiresAt"`
}

// Attempts are the failed tries to get a local machine admitted.
type Attempts struct {
	Failed int32 `json:"failed"`
	// Since is when the last one ended, and the next began.
	Since metav1.Time `json:"since"`
	// Cause is what was wrong then.
	// +optional
	Cause string `json:"cause,omitempty"`
}

// Tunnel is a machine's connection to its control plane.
type Tunnel struct {
	ConnectedSince metav1.Time `json:"connectedSince"`
	// RoundTrip is measured on the tunnel, and written again only when it has changed much.
	RoundTrip metav1.Duration `json:"roundTrip"`
	// MeasuredAt is when that was.
	MeasuredAt metav1.Time `json:"measuredAt"`
}

// AgentReport is what a machine reports about itself.
type AgentReport struct {
	// Version is the agent's wetdock version.
	// +optional
	Version string `json:"version,omitempty"`
	// Endpoints are the machine's real addresses.
	// +optional
	Endpoints []string `json:"endpoints,omitempty"`
	// Paths says, by node name, how packets reach each other machine: route, vxlan or relay.
	// +optional
	Paths map[string]string `json:"paths,omitempty"`
	// Images holds the digests of the loaded archives that the machine has imported.
	// +optional
	Images []string `json:"images,omitempty"`
	// ImageErrors says, by digest, why an archive is not imported.
	// +optional
	ImageErrors map[string]string `json:"imageErrors,omitempty"`
	// ImageRetries lists those among ImageErrors for which the archive is not to blame, as when its download broke off.
	ImageRetries []string `json:"imageRetries,omitempty"`
	// ImageSerial is that of the latest load that Images and ImageErrors account for.
	// +optional
	ImageSerial int64 `json:"imageSerial,omitempty"`
	// Volumes names the volumes' directories on the machine.
	// +optional
	Volumes []string `json:"volumes,omitempty"`
	// Trust is a digest of the cluster's CAs as the machine has them, with certificates from the first.
	// +optional
	Trust string `json:"trust,omitempty"`
	// Rotation is the latest since which the machine's pods have got new tokens.
	// +optional
	Rotation int64 `json:"rotation,omitempty"`
	// Problem is what is failing on the machine, in the failing program's own words.
	// +optional
	Problem string `json:"problem,omitempty"`
	// FailingProgram names that program.
	FailingProgram string `json:"failingProgram,omitempty"`
	// Generation is that of the Cluster's spec that the agent has applied.
	// +optional
	Generation int64 `json:"generation,omitempty"`
}

// ImportResult reports what came of one load of an archive. It ignores the result of an earlier load of the same archive,
// unless the agent is too old to report a serial.
func (r *AgentReport) ImportResult(image Image) (imported bool, failure string, retrying bool) {
	if r.ImageSerial != 0 && r.ImageSerial < image.Serial {
		return false, "", false
	}
	return slices.Contains(r.Images, image.SHA256), r.ImageErrors[image.SHA256], slices.Contains(r.ImageRetries, image.SHA256)
}
