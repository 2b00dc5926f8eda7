// Package drain decides which pods to evict from a node, and at what pace. It does no I/O.
package drain

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// replacementTimeout is how long a drain waits for the pod that replaces an evicted one.
	replacementTimeout = 2 * time.Minute
	// stuckAfter is how long past its grace period a pod on another node still counts as moving.
	stuckAfter = 10 * time.Second
)

// mustEvict reports whether a pod must leave a node that is being removed.
func mustEvict(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	bound := owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
	return !bound && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// IsRecreated reports whether a pod must be evicted and has a controller that replaces it. Any other pod would be lost for good.
func IsRecreated(pod *corev1.Pod) bool { return mustEvict(pod) && metav1.GetControllerOf(pod) != nil }

// Ready reports whether the pod's Ready condition is true.
func Ready(pod *corev1.Pod) bool { return hasCondition(pod, corev1.PodReady, corev1.ConditionTrue) }

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == status })
}

// Node is a cordoned node that is being drained.
type Node struct {
	Name     string
	Cordoned time.Time
	// Removed is true if the node will not come back. Then pods without a controller must go too.
	Removed bool
	// Unpaced evicts every pod at once, where waiting would keep no workload serving.
	Unpaced bool
	// Offline is true if the node will never confirm that a pod has ended.
	Offline bool
}

// Next picks the pods to evict now. pods must hold all pods of their namespaces.
// At most a quarter of one controller's pods (but at least one) move at a time, from all nodes together, so that the workload keeps
// serving even without a PodDisruptionBudget. The node is drained when there is nothing to evict and nothing to wait for.
func (n Node) Next(pods []corev1.Pod, now time.Time) (evict []*corev1.Pod, waiting string) {
	type workload struct {
		size, moving int
		here         []*corev1.Pod
	}
	workloads, order := map[types.UID]*workload{}, []*workload{}
	for i := range pods {
		pod := &pods[i]
		if !n.Moves(pod) {
			continue
		}
		owner := pod.UID
		if controller := metav1.GetControllerOf(pod); controller != nil {
			owner = controller.UID
		}
		if workloads[owner] == nil {
			workloads[owner] = &workload{}
			order = append(order, workloads[owner])
		}
		w := workloads[owner]
		here := pod.Spec.NodeName == n.Name
		fresh := !pod.CreationTimestamp.Time.Before(n.Cordoned)
		switch {
		case pod.DeletionTimestamp != nil:
			if here && !n.Offline {
				waiting = fmt.Sprintf("waiting for pod %s/%s to end", pod.Namespace, pod.Name)
			}
			// Another node may be being drained too. A pod that is stuck there holds up nothing for long.
			if here || now.Sub(pod.DeletionTimestamp.Time) < stuckAfter {
				w.moving++
			}
			continue
		// A pod that was created after the cordon tolerates it, and so would each of its replacements.
		case here && !pod.CreationTimestamp.After(n.Cordoned):
			at := len(w.here)
			if !Ready(pod) {
				at = 0 // It may be what uses up the PodDisruptionBudget.
			}
			w.here = slices.Insert(w.here, at, pod)
		case fresh && !Ready(pod) && !hasCondition(pod, corev1.PodScheduled, corev1.ConditionFalse) &&
			now.Sub(pod.CreationTimestamp.Time) < replacementTimeout:
			w.moving++
		}
		w.size++
	}
	for _, w := range order {
		batch := len(w.here)
		if !n.Unpaced {
			batch = min(batch, max(max(w.size/4, 1)-w.moving, 0))
		}
		evict = append(evict, w.here[:batch]...)
		if batch == 0 && len(w.here) > 0 && waiting == "" {
			waiting = fmt.Sprintf("pod %s/%s waits until its evicted sibling is ready elsewhere",
				w.here[batch].Namespace, w.here[batch].Name)
		}
	}
	return evict, waiting
}

// Moves reports whether the drain evicts a pod that is on the node.
func (n Node) Moves(pod *corev1.Pod) bool { return IsRecreated(pod) || n.Removed && mustEvict(pod) }
