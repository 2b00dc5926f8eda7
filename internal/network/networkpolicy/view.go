// Package networkpolicy enforces a cluster's NetworkPolicies for the pods of one machine.
//
// Compile turns what the machine knows into Rules. An Enforcer keeps that knowledge current, and the rules in the
// kernel. Whatever is not known yet blocks a connection, and never allows one.
package networkpolicy

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

// View is what a machine knows. Its maps may lack objects that have not arrived yet.
type View struct {
	// PodRange holds the addresses of the machine's own pods.
	PodRange  netip.Prefix
	Sandboxes []Sandbox

	Policies   map[string]Policy // by UID
	Pods       map[string]Pod    // by UID
	Namespaces map[string]Labels // by name
}

// Sandbox is a pod's network on this machine. It exists before the pod's containers do, and long before its status names the address.
type Sandbox struct {
	UID, Namespace string
	Address        netip.Addr
}

// Policy is a NetworkPolicy, with the API server's defaults filled in.
type Policy struct {
	Namespace string
	Spec      networkingv1.NetworkPolicySpec
}

// Pod holds the few fields of a pod that policies can refer to.
type Pod struct {
	Namespace string
	Labels    Labels
	// Address is zero for a pod that has none yet, has terminated, or uses its node's.
	Address netip.Addr
	Ports   []NamedPort
}

// NamedPort is a container's port that has a name.
type NamedPort struct {
	Name     string
	Protocol corev1.Protocol
	Number   uint16
}

// Labels are written "key=value,key=value", which takes a fraction of a map's memory. The type implements labels.Labels.
type Labels string

// Lookup returns a label's value, and whether it is set.
func (l Labels) Lookup(key string) (value string, set bool) {
	for label := range strings.SplitSeq(string(l), ",") {
		if k, v, _ := strings.Cut(label, "="); k == key {
			return v, true
		}
	}
	return "", false
}

// Has reports whether a label is set.
func (l Labels) Has(key string) bool {
	_, set := l.Lookup(key)
	return set
}

// Get returns a label's value.
func (l Labels) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
