package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/drain"
)

var evictStep = crashpoint.Declare("upgrade", "evict")

// evictNext evicts the pods whose turn it is. The node is drained once there is neither anything to wait for nor an error.
func (r *reconciliation) evictNext(ctx context.Context, node drain.Node, overBudgets bool) (waiting string, refused error) {
	r.draining.LockKey(r.cluster.Status.ID)
	defer func() { _ = r.draining.UnlockKey(r.cluster.Status.ID) }() // It never fails.
	pods, err := r.podsOfAffectedNamespaces(ctx, node)
	if err != nil {
		return "", err
	}
	evict, waiting := node.Next(pods, r.Clock.Now())
	for _, pod := range evict {
		err := evictStep.RunIf(!node.Removed, func() error {
			err := r.evict(ctx, pod)
			if overBudgets && refusedByBudget(err) {
				err = client.IgnoreNotFound(r.inside.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}))
			}
			return err
		})
		refused = cmp.Or(refused, err)
		if err == nil && !node.Offline {
			waiting = fmt.Sprintf("waiting for pod %s/%s to end", pod.Namespace, pod.Name)
		}
	}
	return waiting, refused
}

// podsOfAffectedNamespaces lists the pods of each namespace that has one to move off the node.
func (r *reconciliation) podsOfAffectedNamespaces(ctx context.Context, node drain.Node) (all []corev1.Pod, _ error) {
	here, err := r.inside.PodsOn(ctx, node.Name)
	namespaces := map[string]bool{}
	for i := range here {
		if node.Moves(&here[i]) {
			namespaces[here[i].Namespace] = true
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		var list corev1.PodList
		err = errors.Join(err, r.inside.APIReader.List(ctx, &list, client.InNamespace(namespace)))
		all = append(all, list.Items...)
	}
	return all, err
}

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
