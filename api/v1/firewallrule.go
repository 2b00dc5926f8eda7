package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FirewallRule restricts the traffic that load balancers admit, and can never widen it. In a project, it applies to that project's
// clusters. In wetdock-system it belongs to the operator, and applies to a pool.
//
// A Deny blocks its sources and ports. Once an Allow applies to a load balancer, only traffic that matches an Allow of the same
// owner is admitted. A packet must pass the Service's source ranges, the project's rules and the operator's rules.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=wetdock
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name="Sources",type=string,JSONPath=`.spec.sources`
// +kubebuilder:printcolumn:name="Ports",type=string,JSONPath=`.spec.ports`
// +kubebuilder:printcolumn:name="Cluster",type=string,JSONPath=`.spec.cluster`
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.pool`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type FirewallRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec FirewallRuleSpec `json:"spec"`
}

// FirewallRuleList is a list of rules.
//
// +kubebuilder:object:root=true
type FirewallRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []FirewallRule `json:"items"`
}

// FirewallAction is what a rule does.
// +kubebuilder:validation:Enum=Allow;Deny
type FirewallAction string

// The actions.
const (
	Allow FirewallAction = "Allow"
	Deny  FirewallAction = "Deny"
)

// FirewallRuleSpec selects load balancers and packets. An omitted field matches everything.
type FirewallRuleSpec struct {
	Action FirewallAction `json:"action"`
	// +kubebuilder:validation:MaxLength=253
	// +optional
	Pool string `json:"pool,omitempty"`
	// +kubebuilder:validation:MaxLength=40
	// +optional
	Cluster string `json:"cluster,omitempty"`
	// Service is NAMESPACE/NAME.
	// +kubebuilder:validation:Pattern=`^[a-z0-9-]{1,63}/[a-z0-9-]{1,63}$`
	// +optional
	Service string `json:"service,omitempty"`
	// Sources are IPv4 networks, such as 192.0.2.0/24 or 192.0.2.7/32.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=18
	// +kubebuilder:validation:items:XValidation:rule="isCIDR(self) && cidr(self).ip().family() == 4",message="must be an IPv4 network, such as 192.0.2.0/24 or 192.0.2.7/32"
	// +optional
	Sources []string `json:"sources,omitempty"`
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Ports []PortRange `json:"ports,omitempty"`
}

// PortRange is one port, or a range of ports.
//
// +kubebuilder:validation:XValidation:rule="!has(self.endPort) || self.endPort >= self.port",message="endPort must not be below port"
type PortRange struct {
	// Protocol is TCP or UDP. If it is omitted, both match.
	// +kubebuilder:validation:Enum=TCP;UDP
	// +optional
	Protocol string `json:"protocol,omitempty"`
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port"`
	// +kubebuilder:validation:Maximum=65535
	// +optional
	EndPort int32 `json:"endPort,omitempty"`
}
