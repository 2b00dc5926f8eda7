package diagnose

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// What wetdock's service tells a cluster of itself.
const (
	machineAnnotation = "wetdock.io/machine"
	tunnelCondition   = "TunnelConnected"
	balancerCondition = "wetdock.io/LoadBalancerReady"
	balancerClass     = "wetdock.io/load-balancer"
	balancerRetries   = "NotApplied"
)

// platform is where a cluster runs, as far as its nodes tell.
type platform int

const (
	onUnknown platform = iota
	onOwnMachines
	onWetdock
	onCloud
)

func isWetdock(node *corev1.Node) bool { return node.Annotations[machineAnnotation] != "" }

func (p *pass) nodes() ([]*corev1.Node, bool) { return list[*corev1.Node](p, nodeKind, "") }

func (p *pass) platform() platform {
	type key struct{}
	return once(p, key{}, func() platform {
		switch nodes, ok := p.nodes(); {
		case !ok:
			return onUnknown
		case slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
			provider, _, _ := strings.Cut(node.Spec.ProviderID, ":")
			return !slices.Contains([]string{"", "kind", "k3s", "rke2", "wetdock", "kwok", "talos"}, provider)
		}):
			return onCloud
		case slices.ContainsFunc(nodes, isWetdock):
			return onWetdock
		}
		return onOwnMachines
	})
}

// mayBeCloud errs on the side of waiting when the nodes cannot be read.
func (p *pass) mayBeCloud() bool { return p.platform() == onCloud || p.platform() == onUnknown }

// orOnCloud lengthens a patience where machines, disks and addresses take minutes to make.
func (p *pass) orOnCloud(patience time.Duration) time.Duration {
	if p.platform() == onCloud {
		return 2 * minutes
	}
	return patience
}

// ofACloud tells whether a class or a readiness gate is one that a cloud's own controller serves.
func ofACloud(name string) bool {
	return containsAny(name, "k8s.aws", "amazonaws.com", "gke.io", "google.com", "azure", "alibabacloud", "oraclecloud") ||
		slices.Contains([]string{"gce", "gce-internal", "gce-regional-external", "alb"}, name)
}
