package client

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	kube "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ErrChanged reports that a cluster's spec is no longer the one that a change was checked against.
var ErrChanged = errors.New("someone else changed the cluster meanwhile; run this again")

// conflictBackoff retries for long enough to outlast a burst of the service's status updates.
var conflictBackoff = wait.Backoff{Steps: 50, Duration: 20 * time.Millisecond, Jitter: 1}

// keptFields keep their values when they are removed from the file, because nodes hold data and the other fields cannot be reset.
var keptFields = []string{"spec.nodes", "spec.version", "spec.network.podRange", "spec.network.serviceRange", "spec.network.cni"}

// Manifest is a Cluster as a file declares it. Paths are written like spec.network.cni.
type Manifest struct {
	// Cluster holds the file's values, and the current values of the keptFields that the file omits.
	Cluster *v1.Cluster
	// Given lists the paths that the file sets. It distinguishes "false" and "0" from an omitted field.
	Given []string
	// Excluded lists the paths that conflict with the file's fields. They are removed, whichever manager has set them.
	Excluded []string
}

// ApplyCluster creates or changes a cluster with a server-side apply, and returns the result. It fails with ErrChanged
// unless the cluster's spec is still that of old, which is nil for none.
func (c *Client) ApplyCluster(ctx context.Context, old *v1.Cluster, m Manifest) (*v1.Cluster, error) {
	return c.applyCluster(ctx, old, m, false)
}

// DryRunApplyCluster returns what ApplyCluster would. It changes nothing except, possibly, the managed fields.
func (c *Client) DryRunApplyCluster(ctx context.Context, old *v1.Cluster, m Manifest) (*v1.Cluster, error) {
	return c.applyCluster(ctx, old, m, true)
}

func (c *Client) applyCluster(ctx context.Context, old *v1.Cluster, m Manifest, dryRun bool) (*v1.Cluster, error) {
	result := &v1.Cluster{}
	err := c.call(ctx, func(ctx context.Context) error {
		return retry.RetryOnConflict(conflictBackoff, func() error {
			current, err := c.getIfUnchanged(ctx, m.Cluster.Name, old)
			if err != nil {
				return err
			}
			return c.applyOver(ctx, current, m, dryRun, result)
		})
	})
	return result, err
}

// applyOver fails with a conflict if current is no longer the stored object.
func (c *Client) applyOver(ctx context.Context, current *unstructured.Unstructured, m Manifest, dryRun bool, result *v1.Cluster) error {
	owned, err := c.claim(ctx, current, nil)
	if err != nil {
		return err
	}
	restored := current.DeepCopy()
	if _, err := c.claim(ctx, current, m.Excluded); err != nil {
		return err
	}
	options := []kube.ApplyOption{kube.FieldOwner(userapi.FileManager), kube.ForceOwnership}
	if dryRun {
		options = append(options, kube.DryRunAll)
	}
	object, err := m.configuration(current, owned)
	if err == nil {
		object.SetNamespace(c.Project)
		err = c.api.Apply(ctx, kube.ApplyConfigurationFromUnstructured(object), options...)
	}
	// The file claimed the excluded fields only to remove them. If they were not removed, they return to their managers.
	if (err != nil || dryRun) && current.GetResourceVersion() != restored.GetResourceVersion() {
		restored.SetResourceVersion(current.GetResourceVersion())
		err = cmp.Or(err, c.api.Patch(ctx, restored, kube.MergeFrom(current), kube.FieldOwner(commandManager)))
	}
	if err != nil {
		return err
	}
	return runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, result)
}

func emptyCluster() *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(v1.GroupVersion.WithKind("Cluster"))
	return o
}

// getIfUnchanged returns the stored cluster, or an empty one if there is none.
// It fails with ErrChanged unless the spec is still that of old.
func (c *Client) getIfUnchanged(ctx context.Context, name string, old *v1.Cluster) (*unstructured.Unstructured, error) {
	current := emptyCluster()
	switch err := c.api.Get(ctx, c.key(name), current); {
	case apierrors.IsNotFound(err) && old == nil:
		return emptyCluster(), nil
	case kube.IgnoreNotFound(err) != nil:
		return nil, err
	case old == nil || current.GetUID() != old.UID || current.GetGeneration() != old.Generation:
		return nil, ErrChanged
	}
	return current, nil
}

// claim saves the result of claimForFile, and returns the fields that the file owns.
func (c *Client) claim(ctx context.Context, current *unstructured.Unstructured, extra []string) (*fieldpath.Set, error) {
	entries, owned, err := claimForFile(current.GetManagedFields(), fieldSet(extra...))
	if err != nil || entries == nil {
		return owned, err
	}
	patch := kube.MergeFromWithOptions(current.DeepCopy(), kube.MergeFromWithOptimisticLock{})
	current.SetManagedFields(entries)
	return owned, c.api.Patch(ctx, current, patch, kube.FieldOwner(commandManager))
}

// configuration returns the object to apply: only the fields that the file manages.
func (m Manifest) configuration(current *unstructured.Unstructured, owned *fieldpath.Set) (*unstructured.Unstructured, error) {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&m.Cluster.Spec)
	if err != nil {
		return nil, err
	}
	o := emptyCluster()
	o.Object["spec"] = spec
	for _, path := range keptFields {
		if !slices.Contains(m.Given, path) && !owned.Has(fieldPath(path)) {
			unstructured.RemoveNestedField(o.Object, strings.Split(path, ".")...)
		}
	}
	for _, path := range m.Given {
		fields := strings.Split(path, ".")
		_, set, _ := unstructured.NestedFieldNoCopy(o.Object, fields...)
		stored, _, _ := unstructured.NestedFieldNoCopy(current.Object, fields...)
		if zero := explicitZero(path, stored); !set && zero != nil {
			if err := unstructured.SetNestedField(o.Object, zero, fields...); err != nil {
				return nil, err
			}
		}
	}
	o.SetName(m.Cluster.Name)
	o.SetLabels(m.Cluster.Labels)
	o.SetAnnotations(m.Cluster.Annotations)
	// Consent to volume loss is valid for one change, so an apply must not repeat it.
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", v1.GiveUpVolumesAnnotation)
	dropEmptyObjects(o.Object)
	o.SetResourceVersion(current.GetResourceVersion())
	return o, nil
}

// explicitZero returns the value that overrides a stored one when the file sets a zero, which the API's Go types omit.
// It returns nil if nothing is stored, or if the API rejects a zero at that path.
func explicitZero(path string, stored any) any {
	switch _, isSwitch := stored.(bool); {
	case isSwitch:
		return false
	case stored != nil && path == "spec.joinedNodes":
		return int64(0)
	case stored != nil && path == "spec.network.apiSourceRanges":
		return []any{}
	}
	return nil
}

// dropEmptyObjects removes empty objects.
// Otherwise the API server turns an object that loses its last field into a null, and then rejects it.
func dropEmptyObjects(object map[string]any) {
	maps.DeleteFunc(object, func(_ string, value any) bool {
		inner, isObject := value.(map[string]any)
		dropEmptyObjects(inner)
		return isObject && len(inner) == 0
	})
}
