package machine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (r *reconciliation) cordon(ctx context.Context, on bool) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.machine.Spec.NodeName}}
	return r.inside.Patch(ctx, node, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)))
}

func (r *reconciliation) evict(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{DeleteOptions: metav1.NewPreconditionDeleteOptions(string(pod.UID))}
	err := client.IgnoreNotFound(r.inside.SubResource("eviction").Create(ctx, pod, eviction))
	if err == nil {
		return nil
	}
	refusal := &evictionError{pod: pod.Namespace + "/" + pod.Name, why: err.Error()}
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		refusal.why, refusal.byBudget = cause.Message, true // It names the PodDisruptionBudget.
	} else if strings.Contains(refusal.why, "more than one PodDisruptionBudget") { // The API server gives no cause for this.
		refusal.byBudget = true
	}
	return refusal
}

// evictionError is a failed eviction. A webhook or an outage may be to blame, and not a PodDisruptionBudget.
type evictionError struct {
	pod, why string
	byBudget bool
}

func (e *evictionError) Error() string {
	return fmt.Sprintf("pod %s cannot be evicted: %s", e.pod, e.why)
}

func refusedByBudget(err error) bool {
	refusal, ok := errors.AsType[*evictionError](err)
	return ok && refusal.byBudget
}
