package install

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pause"
)

const (
	pollInterval = 200 * time.Millisecond
	// stopTimeout is slightly longer than a pod's grace period.
	stopTimeout = 40 * time.Second
	// policyLag is how long an API server may keep enforcing a policy after its binding is deleted.
	policyLag = 30 * time.Second
)

// purge deletes the objects of a kind that match, or all if match is nil, and waits until they are removed.
func (r remover) purge(
	ctx context.Context, kind schema.GroupVersionKind, match func(client.Object) bool, options ...client.ListOption,
) error {
	for start, first := time.Now(), true; ; first = false {
		all, err := list(ctx, r, kind, options...)
		if err != nil {
			return err
		}
		all = slices.DeleteFunc(all, func(o metav1.PartialObjectMetadata) bool { return match != nil && !match(&o) })
		if len(all) == 0 {
			return nil
		}
		for i := range all {
			err := client.IgnoreNotFound(r.remove(ctx, &all[i]))
			stillGuarded := apierrors.IsForbidden(err) &&
				strings.Contains(err.Error(), policyKind.Kind+" 'wetdock-") && time.Since(start) < policyLag
			if err != nil && !stillGuarded && !apierrors.IsConflict(err) && ctx.Err() == nil {
				return err
			}
		}
		if !first && !pause.For(ctx, pollInterval) { // Most objects are removed at once.
			return fmt.Errorf("the %s %s is still there, and kubectl describe says why: %w", kind.Kind, all[0].Name, context.Cause(ctx))
		}
	}
}

func (r remover) remove(ctx context.Context, o *metav1.PartialObjectMetadata) error {
	if o.DeletionTimestamp == nil {
		if err := r.Delete(ctx, o.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationBackground)); err != nil {
			return err
		}
		if err := r.Get(ctx, client.ObjectKeyFromObject(o), o); err != nil {
			return err
		}
	}
	before := o.DeepCopy()
	controllerutil.RemoveFinalizer(o, v1.Finalizer)
	controllerutil.RemoveFinalizer(o, policyFinalizer)
	if len(o.Finalizers) == len(before.Finalizers) {
		return nil
	}
	return r.Patch(ctx, o, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
