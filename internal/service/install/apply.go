package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Apply applies the objects, and returns once the API serves the kinds that they define.
func Apply(ctx context.Context, c client.Client, objects []*unstructured.Unstructured) error {
	for _, o := range objects {
		err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(o.DeepCopy()), client.FieldOwner("wetdock"), client.ForceOwnership)
		switch {
		case apierrors.IsForbidden(err):
			return fmt.Errorf("apply %s %s: %w; installing takes an admin of the host cluster", o.GetKind(), o.GetName(), err)
		case meta.IsNoMatchError(err):
			return fmt.Errorf("apply %s %s: %w; the host cluster must run Kubernetes 1.32 or newer", o.GetKind(), o.GetName(), err)
		case err != nil:
			return fmt.Errorf("apply %s %s: %w", o.GetKind(), o.GetName(), err)
		}
	}
	for _, o := range objects {
		if o.GroupVersionKind() != definitionKind {
			continue
		}
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			current := o.DeepCopy()
			err := c.Get(ctx, client.ObjectKeyFromObject(o), current)
			return established(current), err
		})
		if err != nil {
			return fmt.Errorf("wait for the host cluster to serve %s: %w", o.GetName(), err)
		}
	}
	return nil
}

func established(definition *unstructured.Unstructured) bool {
	conditions, _, _ := unstructured.NestedSlice(definition.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(c any) bool {
		fields, _ := c.(map[string]any)
		return fields["type"] == "Established" && fields["status"] == "True"
	})
}
