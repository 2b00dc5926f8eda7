// Package v1 is wetdock's management API, wetdock.io/v1.
//
// +kubebuilder:object:generate=true
// +groupName=wetdock.io
package v1

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "wetdock.io", Version: "v1"}

// CRDs holds the generated CustomResourceDefinitions, under crds/.
//
//go:embed crds/*.yaml
var CRDs embed.FS

// AddToScheme registers this API's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &Cluster{}, &ClusterList{}, &Machine{}, &MachineList{})
	s.AddKnownTypes(GroupVersion, &NodePool{}, &NodePoolList{})
	s.AddKnownTypes(GroupVersion, &Removal{}, &RemovalList{}, &Volume{}, &VolumeList{})
	s.AddKnownTypes(GroupVersion, &AddressPool{}, &AddressPoolList{}, &LoadBalancer{}, &LoadBalancerList{}, &FirewallRule{}, &FirewallRuleList{})
	s.AddKnownTypes(GroupVersion, &Backup{}, &BackupList{}, &Project{}, &ProjectList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

const (
	// DefaultProject is the project that every service starts with.
	DefaultProject = "default"
	// SystemNamespace holds keys and tokens. It is no project.
	SystemNamespace = "wetdock-system"
	// Finalizer keeps an object until all that it stands for is deleted.
	Finalizer = "wetdock.io/cleanup"
	// ClusterLabel holds the name of the cluster that an object belongs to.
	ClusterLabel = "wetdock.io/cluster"
	// ClusterIDLabel holds that cluster's id.
	ClusterIDLabel = "wetdock.io/cluster-id"
	// ManagedByLabel, with the value Manager, marks what wetdock puts into a cluster.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	Manager        = "wetdock"
	// DescriptionAnnotation explains every object that wetdock puts into a cluster.
	DescriptionAnnotation = "kubernetes.io/description"
	// MachineAnnotation holds the id of the machine that a Node or a volume is on.
	MachineAnnotation = "wetdock.io/machine"
	// ImagesNotReadyTaint is on a Node that is new or has missed a load, until it has imported the cluster's loaded images.
	ImagesNotReadyTaint = "wetdock.io/images-not-ready"
	// ForceAnnotation, set to "true" on a Machine or a Cluster, makes its deletion skip the graceful waits.
	ForceAnnotation = "wetdock.io/force"
	// KubeconfigKey is where a cluster's kubeconfig Secret holds the file.
	KubeconfigKey = "kubeconfig"
)
