package diagnose

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The names with which wetdock's service marks objects in a cluster.
const (
	machineAnnotation = "wetdock.io/machine"
	tunnelCondition   = "TunnelConnected"
	balancerCondition = "wetdock.io/LoadBalancerReady"
	balancerClass     = "wetdock.io/load-balancer"
	balancerRetries   = "NotApplied"
)

// platform is where a cluster runs, as far as its nodes show.
type platform int

const (
	onUnknown platform = iota
	onOwnMachines
	onWetdock
	onCloud
)

func isWetdock(node *corev1.Node) bool { return node.Annotations[machineAnnotation] != "" }

func (d *diagnosis) nodes() ([]*corev1.Node, bool) { return list[*corev1.Node](d, nodeKind, "") }

func (d *diagnosis) platform() platform {
	type key struct{}
	return once(d, key{}, func() platform {
		switch nodes, ok := d.nodes(); {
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
func (d *diagnosis) mayBeCloud() bool { return d.platform() == onCloud || d.platform() == onUnknown }

// graceOrCloud returns grace, or a longer time on a cloud, where machines, disks and addresses take minutes to create.
func (d *diagnosis) graceOrCloud(grace time.Duration) time.Duration {
	if d.platform() == onCloud {
		return 2 * graceMinutes
	}
	return grace
}

// isCloudOwned reports whether a class or a readiness gate is one that a cloud's own controller serves.
func isCloudOwned(name string) bool {
	return containsAny(name, "k8s.aws", "amazonaws.com", "gke.io", "google.com", "azure", "alibabacloud", "oraclecloud") ||
		slices.Contains([]string{"gce", "gce-internal", "gce-regional-external", "alb"}, name)
}
