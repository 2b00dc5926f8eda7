package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The pools that every service starts with. They admit only the host and the load balancer's own cluster.
const (
	BuiltInExternalPool = "default-external"
	BuiltInInternalPool = "default-internal"
)

// AllProjects grants a pool to every project.
const AllProjects = "*"

// AddressPool is a range of IPv4 addresses that are allocated to load balancers.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=wetdock,shortName=pool
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Range",type=string,JSONPath=`.spec.range`
// +kubebuilder:printcolumn:name="Used",type=integer,JSONPath=`.status.used`
// +kubebuilder:printcolumn:name="Size",type=integer,JSONPath=`.status.size`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type AddressPool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec AddressPoolSpec `json:"spec"`
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status AddressPoolStatus `json:"status,omitzero"`
}

// AddressPoolList is a list of pools.
//
// +kubebuilder:object:root=true
type AddressPoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []AddressPool `json:"items"`
}

// Exposure says which clients can reach a load balancer.
// +kubebuilder:validation:Enum=External;Internal
type Exposure string

// The kinds of pool and of load balancer.
const (
	// External admits packets from every network interface, except in the built-in pool.
	External Exposure = "External"
	// Internal admits the cluster, the host, and packets that arrive on the pool's network interfaces.
	Internal Exposure = "Internal"
)

// AddressPoolSpec is what the operator offers.
//
// +kubebuilder:validation:XValidation:rule="!has(self.via) || self.type == 'Internal'",message="only an Internal pool has links; an External one is reached by all"
type AddressPoolSpec struct {
	// +kubebuilder:default=External
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; create another pool"
	// +optional
	Type Exposure `json:"type,omitempty"`
	// Range is one address, a network such as 192.0.2.16/28, or FIRST-LAST.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; create another pool"
	Range string `json:"range"`
	// Via names the host's network interfaces through which an internal pool may be reached.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:Pattern=`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,14}$`
	// +listType=set
	// +optional
	Via []string `json:"via,omitempty"`
	// LocalAddress is the host's own address at which the pool's packets arrive. Set it for a pool of one address behind one-to-one NAT.
	// +kubebuilder:validation:Format=ipv4
	// +optional
	LocalAddress string `json:"localAddress,omitempty"`
	// Projects lists the projects that may use the pool. "*" means all.
	// +kubebuilder:default={"default"}
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=set
	// +optional
	Projects []string `json:"projects,omitzero"`
	// Default makes this the pool for those projects' Services that do not name one.
	// +optional
	Default bool `json:"default,omitempty"`
	// Quota is the maximum number of addresses that one project may hold in this pool. Zero means no limit.
	// +kubebuilder:validation:Minimum=0
	// +optional
	Quota int32 `json:"quota,omitempty"`
	// Reserved lists addresses that are allocated only to a Service that requests them with loadBalancerIP.
	// +kubebuilder:validation:MaxItems=1000
	// +listType=map
	// +listMapKey=address
	// +optional
	Reserved []Reservation `json:"reserved,omitempty"`
}

// Reservation keeps an address for a project.
type Reservation struct {
	// +kubebuilder:validation:Format=ipv4
	Address string `json:"address"`
	// +kubebuilder:default=default
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Project string `json:"project,omitempty"`
}

// AddressPoolStatus is how a pool is used.
type AddressPoolStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Accepted is set once the range is known to be valid and unused. Only then are addresses allocated from the pool.
	// +optional
	Accepted bool `json:"accepted,omitempty"`
	// LocalAddress is copied from the spec. If the pool holds only the advertised address, and the host does not have
	// that address, it is the host's main address.
	// +optional
	LocalAddress string `json:"localAddress,omitempty"`
	// +optional
	Size int32 `json:"size"`
	// +optional
	Used int32 `json:"used"`
	// Released lists the released addresses, oldest first. They are reused in this order, after all other addresses.
	// +optional
	Released []string `json:"released,omitempty"`
}

// GrantedTo reports whether a project may use the pool.
func (p *AddressPool) GrantedTo(project string) bool {
	return slices.Contains(p.Spec.Projects, project) || slices.Contains(p.Spec.Projects, AllProjects)
}

// DefaultPool picks, among the pools of one project, the pool for Services of the given kind that do not name one:
// the newest that is marked as the default, or else the built-in one. It returns nil if there is none.
func DefaultPool(pools []*AddressPool, kind Exposure) (chosen *AddressPool) {
	for _, p := range pools {
		switch {
		case p.Spec.Type != kind || !p.Status.Accepted || p.DeletionTimestamp != nil:
		case p.Spec.Default && (chosen == nil || !chosen.Spec.Default || chosen.CreationTimestamp.Before(&p.CreationTimestamp)):
			chosen = p
		case chosen == nil && (p.Name == BuiltInExternalPool || p.Name == BuiltInInternalPool):
			chosen = p
		}
	}
	return chosen
}
