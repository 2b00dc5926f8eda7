package diagnose

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Ref names an object.
type Ref struct {
	Group     string `json:"-"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func ref(kind schema.GroupKind, namespace, name string) Ref {
	return Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
}

func refOf(kind schema.GroupKind, o Object) Ref { return ref(kind, o.GetNamespace(), o.GetName()) }

// clusterRef names a part of the cluster that is not an object.
func clusterRef(part string) Ref { return Ref{Kind: "Cluster", Name: part} }

// GroupKind returns the object's kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

func (r Ref) String() string { return strings.TrimSpace(r.Kind + " " + r.Name) }

func (r Ref) id() string { return r.Group + "/" + r.Kind + "/" + r.Namespace + "/" + r.Name }

// arg names the object for kubectl.
func (r Ref) arg() string {
	kind := r.GroupKind().String()
	if _, known := BuiltInKind(r.GroupKind()); known {
		kind = r.Kind
	}
	return ShellWord(strings.ToLower(kind) + "/" + r.Name) // A Role's name, for one, may hold any character.
}

// Kind is a kind of object, as a cluster serves it.
type Kind struct {
	schema.GroupKind
	Version, Resource string
	ShortNames        []string
	Namespaced        bool
	HasStatus         bool
	// MetadataOnly is true if objects are read as PartialObjectMetadata.
	MetadataOnly bool
}

var builtIn []Kind

const (
	clusterWide = iota
	namespaced
	namespacedMetadata
)

func define(group, name, resource string, form int, shortNames ...string) schema.GroupKind {
	kind := schema.GroupKind{Group: group, Kind: name}
	builtIn = append(builtIn, Kind{
		GroupKind: kind, Version: "v1", Resource: resource, ShortNames: shortNames,
		Namespaced: form != clusterWide, MetadataOnly: form == namespacedMetadata,
	})
	return kind
}

var (
	podKind            = define("", "Pod", "pods", namespaced, "po")
	serviceKind        = define("", "Service", "services", namespaced, "svc")
	claimKind          = define("", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced, "pvc")
	eventKind          = define("", "Event", "events", namespaced, "ev")
	quotaKind          = define("", "ResourceQuota", "resourcequotas", namespaced, "quota")
	secretKind         = define("", "Secret", "secrets", namespacedMetadata)
	configMapKind      = define("", "ConfigMap", "configmaps", namespacedMetadata, "cm")
	serviceAccountKind = define("", "ServiceAccount", "serviceaccounts", namespacedMetadata, "sa")
	nodeKind           = define("", "Node", "nodes", clusterWide, "no")
	namespaceKind      = define("", "Namespace", "namespaces", clusterWide, "ns")
	volumeKind         = define("", "PersistentVolume", "persistentvolumes", clusterWide, "pv")
	deploymentKind     = define("apps", "Deployment", "deployments", namespaced, "deploy")
	replicaSetKind     = define("apps", "ReplicaSet", "replicasets", namespaced, "rs")
	statefulSetKind    = define("apps", "StatefulSet", "statefulsets", namespaced, "sts")
	daemonSetKind      = define("apps", "DaemonSet", "daemonsets", namespaced, "ds")
	jobKind            = define("batch", "Job", "jobs", namespaced)
	cronJobKind        = define("batch", "CronJob", "cronjobs", namespaced, "cj")
	sliceKind          = define("discovery.k8s.io", "EndpointSlice", "endpointslices", namespaced)
	ingressKind        = define("networking.k8s.io", "Ingress", "ingresses", namespaced, "ing")
	ingressClassKind   = define("networking.k8s.io", "IngressClass", "ingressclasses", clusterWide)
	networkPolicyKind  = define("networking.k8s.io", "NetworkPolicy", "networkpolicies", namespaced, "netpol")
	storageClassKind   = define("storage.k8s.io", "StorageClass", "storageclasses", clusterWide, "sc")
	csiDriverKind      = define("storage.k8s.io", "CSIDriver", "csidrivers", clusterWide)
	priorityClassKind  = define("scheduling.k8s.io", "PriorityClass", "priorityclasses", clusterWide, "pc")
	runtimeClassKind   = define("node.k8s.io", "RuntimeClass", "runtimeclasses", clusterWide)
	validatingKind     = define("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", clusterWide)
	mutatingKind       = define("admissionregistration.k8s.io", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", clusterWide)

	apiServiceKind = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
)

// BuiltIn returns the kinds that every cluster serves and that the diagnosis reads as their API types.
func BuiltIn() []Kind { return slices.Clone(builtIn) }

// BuiltInKind looks up one of the BuiltIn kinds.
func BuiltInKind(kind schema.GroupKind) (Kind, bool) {
	return find(builtIn, func(k Kind) bool { return k.GroupKind == kind })
}

// custom reports whether a kind was added to the cluster.
func (k Kind) custom() bool {
	ours := !strings.Contains(k.Group, ".") || strings.HasSuffix(k.Group, ".k8s.io")
	return !ours || k.Group == "gateway.networking.k8s.io" || k.Group == "snapshot.storage.k8s.io"
}
