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
	guardian := map[*corev1.Pod]string{}
	for _, budget := range budgets {
		name := budget.Namespace + "/" + budget.Name
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err != nil {
			continue // Evictions pass it over too.
		}
		// A pod that is still starting counts, since it will be running when its node has its turn.
		needed, twice := map[string]int32{}, ""
		for i := range pods {
			pod := &pods[i]
			if pod.Namespace != budget.Namespace || !slices.Contains(nodes, pod.Spec.NodeName) || !drain.Returns(pod) ||
				pod.DeletionTimestamp != nil || !selector.Matches(labels.Set(pod.Labels)) {
				continue
			}
			if guardian[pod] != "" {
				twice = fmt.Sprintf("%s and %s both cover pod %s, which can then never be evicted", guardian[pod], name, pod.Name)
			}
			if guardian[pod] = name; drain.Ready(pod) || !lenient(&budget) {
				needed[pod.Spec.NodeName]++
			}
		}
		if why := blocks(&budget, needed, alone); why != "" {
			lines = append(lines, name+" "+why)
		} else if twice != "" {
			lines = append(lines, twice)
		}
	}
	if lines == nil {
		return nil
	}
	return fmt.Errorf("a PodDisruptionBudget would block a drain: %s. Add replicas or nodes, or loosen it", some(lines))
}

// lenient tells whether a budget lets pods go that are not ready.
func lenient(b *policyv1.PodDisruptionBudget) bool {
	policy := b.Spec.UnhealthyPodEvictionPolicy
	return policy != nil && *policy == policyv1.AlwaysAllow || b.Status.CurrentHealthy >= b.Status.DesiredHealthy && b.Status.DesiredHealthy > 0
}

func blocks(b *policyv1.PodDisruptionBudget, needed map[string]int32, alone bool) string {
	for _, node := range slices.Sorted(maps.Keys(needed)) {
		switch allowed := b.Status.DisruptionsAllowed; {
		case allowed == 0:
			return fmt.Sprintf("allows no disruption (%d healthy, %d required), and has a pod on %s", b.Status.CurrentHealthy, b.Status.DesiredHealthy, node)
		case alone && needed[node] > allowed:
			return fmt.Sprintf("lets %d of its %d pods on %s go, and there is no other node for them", allowed, needed[node], node)
		}
	}
	return ""
}
