package clusterclient

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/memlimit"
)

const rbacGroup = "rbac.authorization.k8s.io"

// Kind is a kind of object, with its scope.
type Kind struct {
	schema.GroupVersionKind
	Scope meta.RESTScope
}

func kind(group, name string, scope meta.RESTScope) Kind {
	return Kind{schema.GroupVersionKind{Group: group, Version: "v1", Kind: name}, scope}
}

// ManagedKinds are the kinds that add-ons consist of. Only their metadata is watched.
var ManagedKinds = []Kind{
	kind("", "ServiceAccount", meta.RESTScopeNamespace),
	kind("", "Service", meta.RESTScopeNamespace),
	kind("", "Endpoints", meta.RESTScopeNamespace),
	kind("discovery.k8s.io", "EndpointSlice", meta.RESTScopeNamespace),
	kind("apps", "Deployment", meta.RESTScopeNamespace),
	kind(rbacGroup, "ClusterRole", meta.RESTScopeRoot),
	kind(rbacGroup, "ClusterRoleBinding", meta.RESTScopeRoot),
	kind(rbacGroup, "RoleBinding", meta.RESTScopeNamespace),
	kind("storage.k8s.io", "StorageClass", meta.RESTScopeRoot),
	kind("apiregistration.k8s.io", "APIService", meta.RESTScopeRoot),
}

// mapper is static to avoid API discovery, which fails in a cluster with a broken aggregated API.
var mapper = sync.OnceValue(func() meta.RESTMapper {
	m := meta.NewDefaultRESTMapper(nil)
	for _, k := range append([]Kind{
		kind("", "Node", meta.RESTScopeRoot),
		kind("", "Pod", meta.RESTScopeNamespace),
		kind("", "Secret", meta.RESTScopeNamespace),
		kind("", "ConfigMap", meta.RESTScopeNamespace),
		kind("", "Event", meta.RESTScopeNamespace),
		kind("", "PersistentVolume", meta.RESTScopeRoot),
		kind("", "PersistentVolumeClaim", meta.RESTScopeNamespace),
		kind("admissionregistration.k8s.io", "ValidatingAdmissionPolicy", meta.RESTScopeRoot),
		kind("admissionregistration.k8s.io", "ValidatingAdmissionPolicyBinding", meta.RESTScopeRoot),
	}, ManagedKinds...) {
		m.Add(k.GroupVersionKind, k.Scope)
	}
	return m
})

func newCache(config *rest.Config, httpClient *http.Client) (cache.Cache, error) {
	all := cache.ByObject{Label: labels.Everything()}
	return cache.New(config, cache.Options{
		HTTPClient: httpClient, Mapper: mapper(), ReaderFailOnMissingInformer: true, NewInformer: newInformer,
		DefaultTransform:     cache.TransformStripManagedFields(),
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{v1.ManagedByLabel: v1.Manager}),
		ByObject:             map[client.Object]cache.ByObject{&corev1.Node{}: all, &corev1.PersistentVolumeClaim{}: all},
	})
}

// Synced reports whether the cache can be read.
func (c *Client) Synced() bool { return c.synced.Load() && c.overflowedAt.Load() == nil }

// Watch starts watching the cluster's objects and waits for the initial lists. Call it only once the API
// server is serving, because watches that start earlier back off for a long time.
func (c *Client) Watch(ctx context.Context, timeout time.Duration) error {
	if c.Synced() {
		return nil
	}
	c.watchOnce.Do(func() {
		c.wg.Go(func() {
			if err := c.watch(); err != nil && c.ctx.Err() == nil {
				slog.Error("cannot watch a cluster", "error", err)
			}
		})
	})
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for !c.Synced() {
		if c.overflowedAt.Load() != nil {
			return errCacheOverflow
		}
		select {
		case <-ctx.Done():
			return errors.New("reading the cluster's objects")
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

func (c *Client) watch() error {
	objects := []client.Object{&corev1.Node{}, &corev1.Pod{}, &corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}}
	for _, k := range ManagedKinds {
		o := &metav1.PartialObjectMetadata{}
		o.SetGroupVersionKind(k.GroupVersionKind)
		objects = append(objects, o)
	}
	changed := func(before, after any) {
		if missed, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
			before = missed.Obj
		}
		if c.cacheBytes.Add(memlimit.ObjectSize(after)-memlimit.ObjectSize(before)) > maxCacheBytes {
			c.stopOnOverflow()
		}
		if object, ok := cmp.Or(after, before).(client.Object); ok {
			c.onChange(object)
		}
	}
	handler := toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(o any) { changed(nil, o) }, UpdateFunc: changed, DeleteFunc: func(o any) { changed(o, nil) },
	}
	for _, o := range objects {
		informer, err := c.cache.GetInformer(c.ctx, o, cache.BlockUntilSynced(false))
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}
	if _, err := c.services.AddEventHandler(handler); err != nil {
		return err
	}
	c.wg.Go(func() { c.services.RunWithContext(c.ctx) })
	c.wg.Go(func() {
		c.synced.Store(c.cache.WaitForCacheSync(c.ctx) && toolscache.WaitForCacheSync(c.ctx.Done(), c.services.HasSynced))
		if c.Synced() {
			c.onChange(&corev1.Service{}) // The Services seen so far could not be listed until now.
		}
	})
	return c.cache.Start(c.ctx)
}
