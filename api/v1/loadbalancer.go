package v1

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The class, annotation and condition that wetdock uses on a cluster's Services.
const (
	// LoadBalancerClass is the class that wetdock serves. It also serves Services with no class.
	LoadBalancerClass = "wetdock.io/load-balancer"
	// PoolAnnotation names the pool that a Service wants its address from.
	PoolAnnotation = "wetdock.io/pool"
	// ConditionLoadBalancerReady is on each Service that wetdock serves. While false, it names the cause and the remedy.
	ConditionLoadBalancerReady = "wetdock.io/LoadBalancerReady"
)

// BalancingAnnotation, on a Machine, records why its node gets no new connections from load balancers.
const BalancingAnnotation = "wetdock.io/balancing"

// The values of BalancingAnnotation.
const (
	// BalancingDraining is a cordoned node. It gets new connections only while no other node can.
	BalancingDraining = "draining"
	// BalancingExcluded is a node with the label node.kubernetes.io/exclude-from-external-load-balancers.
	BalancingExcluded = "excluded"
)

// LoadBalancer describes one Service's load balancer, and claims its address. wetdock writes it,
// and derives the kernel's rules from it alone. To change it, change the Service.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=wetdock,shortName=lb
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.spec.address`
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.pool`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type LoadBalancer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec LoadBalancerSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status LoadBalancerStatus `json:"status,omitzero"`
}

// LoadBalancerName returns the name of the LoadBalancer for a cluster's Service. None of the parts can contain a dot.
func LoadBalancerName(cluster, namespace, service string) string {
	return cluster + "." + namespace + "." + service
}

// LoadBalancerList is a list of load balancers.
//
// +kubebuilder:object:root=true
type LoadBalancerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []LoadBalancer `json:"items"`
}

// LoadBalancerSpec is what a Service was granted. Without a VirtualAddress it is closed.
type LoadBalancerSpec struct {
	// Cluster names a Cluster in the same project.
	Cluster   string `json:"cluster"`
	ClusterID string `json:"clusterID"`
	// Service is NAMESPACE/NAME in that cluster.
	Service    string    `json:"service"`
	ServiceUID types.UID `json:"serviceUID"`

	// +optional
	Type Exposure `json:"type,omitempty"`
	// ByDefault is true if the Service specified no type, and so got the project's default at that time.
	// +optional
	ByDefault bool `json:"byDefault,omitempty"`
	// +optional
	Pool string `json:"pool,omitempty"`
	// Address is the one that the Service publishes. A closed load balancer keeps it for when it opens again.
	// +kubebuilder:validation:Format=ipv4
	// +optional
	Address string `json:"address,omitempty"`
	// VirtualAddress is the address of the virtual service, between the edge and the router. Nothing can connect to it directly.
	// +kubebuilder:validation:Format=ipv4
	// +optional
	VirtualAddress string `json:"virtualAddress,omitempty"`
	// +optional
	Ports []Port `json:"ports,omitempty"`
	// ClosedNodePorts are the Service's node ports. Joined machines close them to their neighbours.
	// +optional
	ClosedNodePorts []Port `json:"closedNodePorts,omitempty"`
	// SourceRanges are the source ranges that the Service requests. An empty list admits every source.
	// +optional
	SourceRanges []string `json:"sourceRanges,omitempty"`
	// HealthCheckPort is set for externalTrafficPolicy Local. On this port, each node reports whether it has a ready pod.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	// +optional
	HealthCheckPort int32 `json:"healthCheckPort,omitempty"`
	// AffinitySeconds is how long an idle client keeps its node. Zero means no affinity.
	// +kubebuilder:validation:Minimum=0
	// +optional
	AffinitySeconds int32 `json:"affinitySeconds,omitempty"`
}

// AdmitsAnyLink reports whether clients may connect through any network interface of the host. Otherwise only the load
// balancer's own cluster, the host, and clients behind the interfaces that its pool names may connect.
func (s *LoadBalancerSpec) AdmitsAnyLink() bool {
	return s.Type != Internal && s.Pool != BuiltInExternalPool
}

// Port is a declared port of a load balancer.
type Port struct {
	// +kubebuilder:validation:Enum=TCP;UDP
	Protocol corev1.Protocol `json:"protocol"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
}

func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Port, p.Protocol) }

// LoadBalancerStatus says whether a load balancer is open, or why not.
type LoadBalancerStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Live changes too often to be stored. wetdock lb list and firewall list fill it in.
	// +optional
	Live *Live `json:"live,omitempty"`
}

// Live is the load balancer's current state in the kernel.
type Live struct {
	// Backends are the nodes that get new connections.
	Backends []string `json:"backends"`
	// Nodes is the number of nodes in the cluster.
	Nodes int32 `json:"nodes"`
	// Endpoints is how many ready pods the Service has. It is absent while the cluster is unreachable.
	// +optional
	Endpoints *int32 `json:"endpoints,omitempty"`
	// Traffic counts from when the load balancer got its address, or its router started.
	Traffic Traffic `json:"traffic"`
	// Via lists the network interfaces through which an internal load balancer may be reached.
	// +optional
	Via []string `json:"via,omitempty"`
	// Access is what the firewall admits, for each port.
	Access []Access `json:"access"`
}

// Traffic counts what has passed through a load balancer. "In" is the direction from its clients.
type Traffic struct {
	Connections int64 `json:"connections"`
	PacketsIn   int64 `json:"packetsIn"`
	BytesIn     int64 `json:"bytesIn"`
	PacketsOut  int64 `json:"packetsOut"`
	BytesOut    int64 `json:"bytesOut"`
}

// Access is the effective firewall of one port.
type Access struct {
	Port `json:",inline"`
	// Sources are networks and FIRST-LAST ranges. With none, the port is closed.
	Sources []string `json:"sources"`
	// Rules names the firewall rules that apply.
	// +optional
	Rules []string `json:"rules,omitempty"`
}
