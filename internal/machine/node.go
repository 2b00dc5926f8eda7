package machine

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// appliedAnnotation remembers which labels and taints came from the Cluster, so that only those are ever removed.
const appliedAnnotation = "wetdock.io/applied"

type applied struct {
	Labels map[string]string `json:"labels,omitempty"`
	Taints []v1.Taint        `json:"taints,omitempty"`
}

// desiredNode returns a copy of the Node, which may be empty, with all that wetdock decides about it.
func desiredNode(have *corev1.Node, m v1.MachineSpec, spec *v1.ClusterSpec, now time.Time) *corev1.Node {
	node := have.DeepCopy()
	if node.Name == "" {
		node.Spec.ProviderID = m.ProviderID()
		// A kubelet hurries its first report only if it finds a Ready condition that is not yet true.
		node.Name, node.Status.Conditions = m.NodeName, []corev1.NodeCondition{{
			Type: corev1.NodeReady, Status: corev1.ConditionFalse, Reason: "KubeletStarting", Message: "the kubelet has not reported yet",
			LastHeartbeatTime: metav1.NewTime(now), LastTransitionTime: metav1.NewTime(now),
		}}
	}
	if node.Spec.PodCIDR == "" {
		node.Spec.PodCIDR, node.Spec.PodCIDRs = m.PodRange, []string{m.PodRange}
	}
	var before applied
	_ = json.Unmarshal([]byte(node.Annotations[appliedAnnotation]), &before) // A new node has none.
	after, _ := json.Marshal(applied{spec.NodeLabels, spec.NodeTaints})      // Plain data, which cannot fail.

	maps.DeleteFunc(node.Labels, func(key, _ string) bool { _, ours := before.Labels[key]; return ours })
	node.Labels = merged(node.Labels, spec.NodeLabels, map[string]string{
		corev1.LabelHostname: m.NodeName, corev1.LabelOSStable: "linux", corev1.LabelArchStable: m.Architecture,
		v1.ManagedByLabel: v1.Manager,
	})
	node.Annotations = merged(node.Annotations, map[string]string{
		appliedAnnotation: string(after), v1.MachineAnnotation: m.ID,
		"volumes.kubernetes.io/controller-managed-attach-detach": "true",
		v1.DescriptionAnnotation: "A machine that runs wetdock's agent. Without this Node it runs no pods, so it comes back when deleted. " +
			"To remove it, run: wetdock node remove " + m.Cluster + " " + m.NodeName,
	})

	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		same := func(u v1.Taint) bool { return u.Key == t.Key && u.Effect == t.Effect }
		wanted := slices.Contains(spec.NodeTaints, v1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		return !wanted && (slices.ContainsFunc(before.Taints, same) || slices.ContainsFunc(spec.NodeTaints, same))
	})
	for _, t := range spec.NodeTaints {
		taint := corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect}
		if !slices.ContainsFunc(node.Spec.Taints, func(u corev1.Taint) bool { return u.MatchTaint(&taint) }) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	return node
}

func merged(all ...map[string]string) map[string]string {
	out := map[string]string{}
	for _, m := range all {
		maps.Copy(out, m)
	}
	return out
}
