// Package drain decides which pods leave a node, and at what pace. It does no I/O.
package drain

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// startPatience is how long a pod that takes an evicted one's place is waited for.
const startPatience = 2 * time.Minute

// Moves tells whether a pod must leave a node that is removed.
func Moves(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	bound := owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
	return !bound && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// Returns tells whether a pod moves, and a controller then makes another. Any other would be lost for good.
func Returns(pod *corev1.Pod) bool { return Moves(pod) && metav1.GetControllerOf(pod) != nil }

// Ready reads the pod's condition.
func Ready(pod *corev1.Pod) bool { return has(pod, corev1.PodReady, corev1.ConditionTrue) }

func has(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == status })
}

// Next picks the pods to evict now from a node that was cordoned at since, among all pods of their namespaces.
// Of one controller's pods, a quarter or else one are on their way at a time, so that it keeps serving even
// without a budget. With nothing to evict and nothing to wait for, the node is drained.
func Next(pods []corev1.Pod, node string, since, now time.Time) (evict []*corev1.Pod, waiting string) {
	type family struct {
		size, moving int
		here         []*corev1.Pod
	}
	families, order := map[types.UID]*family{}, []*family{}
	for i := range pods {
		pod := &pods[i]
		if !Returns(pod) {
			continue
		}
		owner := metav1.GetControllerOf(pod).UID
		if families[owner] == nil {
			families[owner] = &family{}
			order = append(order, families[owner])
		}
		f, here, fresh := families[owner], pod.Spec.NodeName == node, !pod.CreationTimestamp.Time.Before(since)
		switch {
		case pod.DeletionTimestamp != nil:
			if here {
				waiting = fmt.Sprintf("waiting for pod %s/%s to end", pod.Namespace, pod.Name)
				f.moving++
			}
			continue
		// A pod that came after the cordon tolerates it, and so would its every successor.
		case here && !pod.CreationTimestamp.After(since):
			f.here = append(f.here, pod)
		case fresh && !Ready(pod) && !has(pod, corev1.PodScheduled, corev1.ConditionFalse) && now.Sub(pod.CreationTimestamp.Time) < startPatience:
			f.moving++
		}
		f.size++
	}
	for _, f := range order {
		room := min(max(max(f.size/4, 1)-f.moving, 0), len(f.here))
		if evict = append(evict, f.here[:room]...); room == 0 && len(f.here) > 0 && waiting == "" {
			waiting = fmt.Sprintf("pod %s/%s waits until its evicted sibling is ready elsewhere", f.here[room].Namespace, f.here[room].Name)
		}
	}
	return evict, waiting
}
