package v1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// ClusterSpec is the desired state of a cluster.
//
// +kubebuilder:validation:XValidation:rule="!has(self.version) || !has(self.channel)",fieldPath=".channel",message="cannot stand beside version; give one of them"
type ClusterSpec struct {
	// Version is a Kubernetes minor version, such as "1.34", or an exact version, such as "1.34.3".
	// The default is the newest tested minor that the service has. Setting a newer version upgrades the cluster.
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^v?1[.](3[2-9]|[4-9][0-9])([.][0-9]+)?$')",message="must be 1.32 or newer, written like 1.34 or 1.34.3"
	// +optional
	Version string `json:"version,omitempty"`

	// Channel lets the service upgrade the cluster. Without one, the cluster stays at its version.
	// +optional
	Channel Channel `json:"channel,omitempty"`

	// +optional
	Upgrades UpgradePolicy `json:"upgrades,omitzero"`

	// +optional
	Backups BackupPolicy `json:"backups,omitzero"`

	// RestoreFrom names a Backup in the same project, whose objects a new cluster starts with. It has no effect on an existing cluster.
	// +kubebuilder:validation:MaxLength=100
	// +optional
	RestoreFrom string `json:"restoreFrom,omitempty"`

	// Stopped stops the control plane and the local machines, and keeps their data and addresses.
	// +optional
	Stopped bool `json:"stopped,omitempty"`

	// Replicas is the number of control plane replicas. The default is 1. Three replicas need a service that runs on Kubernetes.
	// It can grow, but not shrink.
	// +kubebuilder:validation:Enum=1;3
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// Nodes is the number of local machines. Joined machines are not counted.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=64
	// +kubebuilder:default=0
	// +optional
	Nodes int32 `json:"nodes"`

	// JoinedNodes is the number of joined machines to expect. The cluster is not Ready with fewer.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	// +optional
	JoinedNodes int32 `json:"joinedNodes,omitempty"`

	// DeletionProtection makes the management API refuse to delete the cluster.
	// +optional
	DeletionProtection bool `json:"deletionProtection,omitempty"`

	// +optional
	Etcd Etcd `json:"etcd,omitzero"`

	// +kubebuilder:default={}
	// +optional
	Network Network `json:"network,omitzero"`

	// FeatureGates are set on every Kubernetes component.
	// +kubebuilder:validation:MaxProperties=128
	// +optional
	FeatureGates map[string]bool `json:"featureGates,omitempty"`

	// +optional
	AdmissionPlugins AdmissionPlugins `json:"admissionPlugins,omitzero"`

	// ExtraAPIs turns on API versions that are off by default, such as "admissionregistration.k8s.io/v1beta1".
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=128
	// +kubebuilder:validation:items:Pattern=`^[a-z][a-z0-9.]*/v[0-9]+(alpha|beta)[0-9]+$`
	// +listType=set
	// +optional
	ExtraAPIs []string `json:"extraAPIs,omitempty"`

	// NodeLabels are put on every node.
	// +kubebuilder:validation:MaxProperties=64
	// +optional
	NodeLabels map[string]string `json:"nodeLabels,omitempty"`

	// NodeTaints are put on every node.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	NodeTaints []Taint `json:"nodeTaints,omitempty"`

	// +optional
	LocalMachines LocalMachines `json:"localMachines,omitzero"`

	// +optional
	Addons Addons `json:"addons,omitzero"`

	// Registries says how nodes reach image registries.
	// +kubebuilder:validation:MaxItems=64
	// +listType=map
	// +listMapKey=host
	// +optional
	Registries []Registry `json:"registries,omitempty"`

	// Proxy is the HTTP proxy through which nodes pull images.
	// +optional
	Proxy *Proxy `json:"proxy,omitempty"`
}

// Etcd configures the store of a cluster's objects.
type Etcd struct {
	// Quota is the size at which etcd refuses writes, from 16Mi to 8Gi. The default is 2Gi. A change restarts etcd.
	// +optional
	Quota *resource.Quantity `json:"quota,omitempty"`
}

// CNI says who provides the pod network.
// +kubebuilder:validation:Enum=wetdock;none
type CNI string

// The pod networks.
const (
	CNIWetdock CNI = "wetdock"
	CNINone    CNI = "none"
)

// Network is a cluster's pod network.
//
// +kubebuilder:validation:XValidation:rule="has(self.podRange) == has(oldSelf.podRange) && (!has(self.podRange) || self.podRange == oldSelf.podRange)",fieldPath=".podRange",message="cannot change; make a new cluster with the other range"
// +kubebuilder:validation:XValidation:rule="has(self.serviceRange) == has(oldSelf.serviceRange) && (!has(self.serviceRange) || self.serviceRange == oldSelf.serviceRange)",fieldPath=".serviceRange",message="cannot change; make a new cluster with the other range"
// +kubebuilder:validation:XValidation:rule="!has(self.podRange) || !has(self.serviceRange) || !isCIDR(self.podRange) || !isCIDR(self.serviceRange) || !(cidr(self.podRange).containsCIDR(self.serviceRange) || cidr(self.serviceRange).containsCIDR(self.podRange))",fieldPath=".serviceRange",message="overlaps podRange; choose ranges that are apart"
type Network struct {
	// PodRange is an IPv4 range from /8 to /24. Each node takes a /24 of it.
	// The default is 10.244.0.0/16, or another if the host routes that one.
	// +kubebuilder:validation:MaxLength=18
	// +kubebuilder:validation:XValidation:rule="isCIDR(self) && cidr(self).ip().family() == 4 && cidr(self) == cidr(self).masked() && cidr(self).prefixLength() >= 8 && cidr(self).prefixLength() <= 24",message="must be an IPv4 range from /8 to /24 that starts at its first address, such as 10.244.0.0/16"
	// +optional
	PodRange string `json:"podRange,omitempty"`

	// ServiceRange is an IPv4 range from /12 to /27.
	// The default is 10.96.0.0/16, or another if the host routes that one.
	// +kubebuilder:validation:MaxLength=18
	// +kubebuilder:validation:XValidation:rule="isCIDR(self) && cidr(self).ip().family() == 4 && cidr(self) == cidr(self).masked() && cidr(self).prefixLength() >= 12 && cidr(self).prefixLength() <= 27",message="must be an IPv4 range from /12 to /27 that starts at its first address, such as 10.96.0.0/16"
	// +optional
	ServiceRange string `json:"serviceRange,omitempty"`

	// CNI is "none" to leave the pod network to a plugin of your own.
	// +kubebuilder:default=wetdock
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; make a new cluster with the other pod network"
	// +optional
	CNI CNI `json:"cni,omitempty"`

	// AllowUnencryptedPaths lets joined machines reach each other by routes and VXLAN, which are faster than the
	// encrypted tunnel. Whoever is on the network between them can then read and forge pod traffic.
	// +optional
	AllowUnencryptedPaths bool `json:"allowUnencryptedPaths,omitempty"`

	// RelayOnly sends all packets between hosts through the encrypted tunnel, even with allowUnencryptedPaths.
	// +optional
	RelayOnly bool `json:"relayOnly,omitempty"`

	// APISourceRanges are the only ranges from which the cluster's API may be called. The cluster's own nodes are always allowed.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=43
	// +kubebuilder:validation:XValidation:rule="self.all(r, isCIDR(r))",message="must be ranges such as 192.0.2.0/24"
	// +optional
	APISourceRanges []string `json:"apiSourceRanges,omitempty"`
}

// Encrypted reports whether all traffic between the cluster's hosts is encrypted.
func (n Network) Encrypted() bool { return n.RelayOnly || !n.AllowUnencryptedPaths }

// AdmissionPlugins changes the API server's default set.
type AdmissionPlugins struct {
	// +kubebuilder:validation:MaxItems=64
	// +listType=set
	// +optional
	Enable []string `json:"enable,omitempty"`
	// +kubebuilder:validation:MaxItems=64
	// +listType=set
	// +optional
	Disable []string `json:"disable,omitempty"`
}

// Taint keeps pods that do not tolerate it off a node.
type Taint struct {
	Key string `json:"key"`
	// +optional
	Value string `json:"value,omitempty"`
	// +kubebuilder:validation:Enum=NoSchedule;PreferNoSchedule;NoExecute
	Effect corev1.TaintEffect `json:"effect"`
}

// LocalMachines describes each local machine.
type LocalMachines struct {
	// CPU limits each machine, such as "2" or "500m". The default is the whole host.
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Memory limits each machine, such as "4Gi". The default is the whole host.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`
	// AdmissionTimeoutSeconds is how long a new machine has to enrol before it is replaced. The default is 60.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=3600
	// +optional
	AdmissionTimeoutSeconds int32 `json:"admissionTimeoutSeconds,omitempty"`
	// Mounts are host directories that are mounted in each machine. A change restarts the machines.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=target
	// +optional
	Mounts []Mount `json:"mounts,omitempty"`
}

// Mount mounts a host directory or file in a local machine, where a hostPath volume can reach it.
type Mount struct {
	// Source is an absolute path on the host.
	// +kubebuilder:validation:MaxLength=1024
	Source string `json:"source"`
	// Target is an absolute path in the machine.
	// +kubebuilder:validation:MaxLength=1024
	Target string `json:"target"`
	// +optional
	ReadOnly bool `json:"readOnly,omitempty"`
}

// Addons are what wetdock runs in a cluster. All are on by default.
type Addons struct {
	// DNS is CoreDNS, which resolves Services' names.
	// +optional
	DNS DNSAddon `json:"dns,omitzero"`
	// Storage is the default StorageClass, with volumes on a node's own disk.
	// +optional
	Storage Addon `json:"storage,omitzero"`
	// MetricsServer serves kubectl top and the HorizontalPodAutoscaler.
	// +optional
	MetricsServer Addon `json:"metricsServer,omitzero"`
}

// Addon turns one add-on on or off.
type Addon struct {
	// +optional
	Enabled *bool `json:"enabled,omitempty"`
}

// On reports whether the add-on is enabled.
func (a Addon) On() bool { return a.Enabled == nil || *a.Enabled }

// DNSAddon configures CoreDNS.
type DNSAddon struct {
	Addon `json:",inline"`
	// ExtraConfig holds Corefile directives for the main server block, such as rewrite or hosts.
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	ExtraConfig string `json:"extraConfig,omitempty"`
	// ExtraServers holds whole Corefile server blocks, such as one that forwards a company's zone.
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	ExtraServers string `json:"extraServers,omitempty"`
}

// Registry says how to reach one image registry. A mirror that needs a CA or credentials gets an entry of its own.
type Registry struct {
	// Host is the registry as images name it, such as "docker.io" or "registry.example:5000", or "*" for all others.
	// +kubebuilder:validation:MaxLength=260
	Host string `json:"host"`
	// Mirrors are URLs to try before the registry itself.
	// +kubebuilder:validation:MaxItems=8
	// +optional
	Mirrors []string `json:"mirrors,omitempty"`
	// PlainHTTP reaches the registry without TLS.
	// +optional
	PlainHTTP bool `json:"plainHTTP,omitempty"`
	// CA holds the PEM certificates of a private CA.
	// +kubebuilder:validation:MaxLength=65536
	// +optional
	CA string `json:"ca,omitempty"`
	// CredentialsSecret names a Secret in the Cluster's namespace, with "username" and "password" or a ".dockerconfigjson".
	// +optional
	CredentialsSecret string `json:"credentialsSecret,omitempty"`
}

// Proxy is an HTTP proxy.
type Proxy struct {
	// URL is the proxy's address, such as "http://proxy.example:3128", without credentials.
	// +kubebuilder:validation:MaxLength=1024
	URL string `json:"url"`
	// NoProxy lists hosts, domains and ranges to reach directly. The cluster's own are added.
	// +kubebuilder:validation:MaxItems=128
	// +optional
	NoProxy []string `json:"noProxy,omitempty"`
	// CredentialsSecret names a Secret in the Cluster's namespace, with "username" and "password".
	// +optional
	CredentialsSecret string `json:"credentialsSecret,omitempty"`
}
