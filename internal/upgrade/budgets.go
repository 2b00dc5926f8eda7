package upgrade

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/wetdock/wetdock/internal/kube/drain"
)

// Budgets names the PodDisruptionBudgets that would block the drain of one of these nodes.
// With alone set, evicted pods have no other node to go to.
func Budgets(budgets []policyv1.PodDisruptionBudget, pods []corev1.Pod, nodes []string, alone bool) error {
	var lines []string
	coveredBy := map[*corev1.Pod]string{}
	for _, budget := range budgets {
		name := budget.Namespace + "/" + budget.Name
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			continue // The eviction API skips it too.
		}
		// A pod that is still starting counts, since it will be running when its node is drained.
		needed, overlap := map[string]int32{}, ""
		for i := range pods {
			pod := &pods[i]
			if pod.Namespace != budget.Namespace || !slices.Contains(nodes, pod.Spec.NodeName) || !drain.IsRecreated(pod) ||
				pod.DeletionTimestamp != nil || !selector.Matches(labels.Set(pod.Labels)) {
				continue
			}
			if coveredBy[pod] != "" {
				overlap = fmt.Sprintf("%s and %s both cover pod %s, which can then never be evicted", coveredBy[pod], name, pod.Name)
			}
			coveredBy[pod] = name
			if drain.Ready(pod) || !allowsUnreadyEviction(&budget) {
				needed[pod.Spec.NodeName]++
			}
		}
		if why := whyBlocks(&budget, needed, alone); why != "" {
			lines = append(lines, name+" "+why)
		} else if overlap != "" {
			lines = append(lines, overlap)
		}
	}
	if lines == nil {
		return nil
	}
	return fmt.Errorf("a PodDisruptionBudget would block a drain: %s. Add replicas or nodes, or loosen it", joinFirstFew(lines))
}

// allowsUnreadyEviction reports whether a budget allows evicting pods that are not ready.
func allowsUnreadyEviction(b *policyv1.PodDisruptionBudget) bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return policy != nil && *policy == policyv1.AlwaysAllow || b.Status.CurrentHealthy >= b.Status.DesiredHealthy && b.Status.DesiredHealthy > 0
}

func whyBlocks(b *policyv1.PodDisruptionBudget, needed map[string]int32, alone bool) string {
	for _, node := range slices.Sorted(maps.Keys(needed)) {
		switch allowed := b.Status.DisruptionsAllowed; {
		case allowed == 0:
			return fmt.Sprintf("allows no disruption (%d healthy, %d required), and has a pod on %s",
				b.Status.CurrentHealthy, b.Status.DesiredHealthy, node)
		case alone && needed[node] > allowed:
			return fmt.Sprintf("lets %d of its %d pods on %s go, and there is no other node for them", allowed, needed[node], node)
		}
	}
	return ""
}
