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

const rbac = "rbac.authorization.k8s.io"

// Kind is a kind of object, and where it lives.
type Kind struct {
	schema.GroupVersionKind
	Scope meta.RESTScope
}

func kind(group, name string, scope meta.RESTScope) Kind {
	return Kind{schema.GroupVersionKind{Group: group, Version: "v1", Kind: name}, scope}
}

// ManagedKinds are those that add-ons are made of. Only their metadata is watched.
var ManagedKinds = []Kind{
	kind("", "ServiceAccount", meta.RESTScopeNamespace),
	kind("", "Service", meta.RESTScopeNamespace),
	kind("", "Endpoints", meta.RESTScopeNamespace),
	kind("discovery.k8s.io", "EndpointSlice", meta.RESTScopeNamespace),
	kind("apps", "Deployment", meta.RESTScopeNamespace),
	kind(rbac, "ClusterRole", meta.RESTScopeRoot),
	kind(rbac, "ClusterRoleBinding", meta.RESTScopeRoot),
	kind(rbac, "RoleBinding", meta.RESTScopeNamespace),
	kind("storage.k8s.io", "StorageClass", meta.RESTScopeRoot),
	kind("apiregistration.k8s.io", "APIService", meta.RESTScopeRoot),
}

// mapper spares each cluster a discovery, which a broken aggregated API would fail.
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

// Synced tells whether Client can be read from.
func (g *Guest) Synced() bool { return g.synced.Load() && g.overfull.Load() == nil }

// Watch starts following the cluster's objects, and waits for the first lists.
// Call it once the API server serves: watches that start earlier back off for long.
func (g *Guest) Watch(ctx context.Context, limit time.Duration) error {
	if g.Synced() {
		return nil
	}
	g.watching.Do(func() {
		g.wg.Go(func() {
			if err := g.watch(); err != nil && g.ctx.Err() == nil {
				slog.Error("cannot watch a cluster", "error", err)
			}
		})
	})
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !g.Synced() {
		if g.overfull.Load() != nil {
			return errOverfull
		}
		select {
		case <-ctx.Done():
			return errors.New("reading the cluster's objects")
		case <-time.After(5 * time.Millisecond):
		}
	}
	return nil
}

func (g *Guest) watch() error {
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
		if g.held.Add(memlimit.Weight(after)-memlimit.Weight(before)) > maxHeld {
			g.giveUp()
		}
		if object, ok := cmp.Or(after, before).(client.Object); ok {
			g.onChange(object)
		}
	}
	handler := toolscache.ResourceEventHandlerFuncs{
		AddFunc: func(o any) { changed(nil, o) }, UpdateFunc: changed, DeleteFunc: func(o any) { changed(o, nil) },
	}
	for _, o := range objects {
		informer, err := g.cache.GetInformer(g.ctx, o, cache.BlockUntilSynced(false))
		if err != nil {
			return err
		}
		if _, err := informer.AddEventHandler(handler); err != nil {
			return err
		}
	}
	if _, err := g.services.AddEventHandler(handler); err != nil {
		return err
	}
	g.wg.Go(func() { g.services.RunWithContext(g.ctx) })
	g.wg.Go(func() {
		g.synced.Store(g.cache.WaitForCacheSync(g.ctx) && toolscache.WaitForCacheSync(g.ctx.Done(), g.services.HasSynced))
		if g.Synced() {
			g.onChange(&corev1.Service{}) // Those that were heard of so far could not be listed yet.
		}
	})
	return g.cache.Start(g.ctx)
}
