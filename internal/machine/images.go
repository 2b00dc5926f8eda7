package machine

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// imagesTaint keeps pods off a node that would ask a registry for a loaded image, and might get another of the same name.
var imagesTaint = corev1.Taint{Key: v1.ImagesNotReadyTaint, Effect: corev1.TaintEffectNoSchedule}

func isImagesTaint(t corev1.Taint) bool { return t.MatchTaint(&imagesTaint) }

// awaitedImport says what the node waits for, or "". An archive that it can never import holds up nothing.
func awaitedImport(o observation) string {
	for _, image := range o.Cluster.Status.Images {
		switch imported, failure, retrying := o.Status.Agent.ImportResult(image); {
		case imported:
		case failure == "":
			return "importing the cluster's loaded images"
		case retrying:
			return "importing the cluster's loaded images; " + failure
		}
	}
	return ""
}

// taintForImages taints a node that is new or has missed a load, until it has caught up. One that is connected during
// a load stays open, since the load waits for it.
func taintForImages(node *corev1.Node, o observation) {
	away := !reported(node) || o.Tunnel != nil && !o.Tunnel.Connected
	if awaitedImport(o) == "" {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isImagesTaint)
	} else if away && !slices.ContainsFunc(node.Spec.Taints, isImagesTaint) {
		node.Spec.Taints = append(node.Spec.Taints, imagesTaint)
	}
}
