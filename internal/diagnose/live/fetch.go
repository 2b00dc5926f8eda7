package live

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/diagnose"
)

const pageSize = 500

// clientFor returns a client that knows one kind, and so needs no discovery, with an empty list of it.
func (s *Source) clientFor(kind diagnose.Kind) (client.WithWatch, client.ObjectList, error) {
	gvk := kind.WithVersion(kind.Version)
	scope := meta.RESTScopeRoot
	if kind.Namespaced {
		scope = meta.RESTScopeNamespace
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	resource := gvk.GroupVersion().WithResource(kind.Resource)
	mapper.AddSpecific(gvk, resource, resource, scope)
	gvk.Kind += "List"

	var list runtime.Object = &unstructured.UnstructuredList{}
	if _, typed := diagnose.BuiltInKind(kind.GroupKind); kind.MetadataOnly {
		list = &metav1.PartialObjectMetadataList{}
	} else if typed {
		var err error
		list, err = scheme.Scheme.New(gvk)
		if err != nil {
			return nil, nil, err
		}
	}
	list.GetObjectKind().SetGroupVersionKind(gvk)
	c, err := client.NewWithWatch(s.config, client.Options{HTTPClient: s.http, Mapper: mapper})
	return c, list.(client.ObjectList), err
}

// list reads page by page, and returns the version to watch from.
func (s *Source) list(ctx context.Context, kind diagnose.Kind, q diagnose.Query, add func(diagnose.Object)) (string, error) {
	c, empty, err := s.clientFor(kind)
	if err != nil {
		return "", err
	}
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		bounded, cancel := s.withRequestTimeout(ctx)
		err := c.List(bounded, page, &client.ListOptions{
			Namespace: q.Namespace, Limit: pageSize, Continue: next, Raw: &metav1.ListOptions{LabelSelector: q.Labels},
		})
		cancel()
		if err != nil {
			return "", err
		}
		// Each object is allocated separately. Otherwise one object that never changes would keep its whole page in memory.
		err = meta.EachListItemWithAlloc(page, func(o runtime.Object) error {
			add(o.(diagnose.Object))
			return nil
		})
		next = page.GetContinue()
		if next == "" || err != nil {
			return page.GetResourceVersion(), err
		}
	}
}

// watch follows changes until the server ends the watch, and returns the version to resume from.
func (s *Source) watch(
	ctx context.Context, kind diagnose.Kind, q diagnose.Query, version string, handle func(watch.EventType, diagnose.Object),
) (string, error) {
	c, list, err := s.clientFor(kind)
	if err != nil {
		return "", err
	}
	from := version
	w, err := c.Watch(ctx, list, &client.ListOptions{
		Namespace: q.Namespace, Raw: &metav1.ListOptions{LabelSelector: q.Labels, ResourceVersion: version, AllowWatchBookmarks: true},
	})
	if err != nil {
		return "", err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		o, ok := event.Object.(diagnose.Object)
		if !ok || event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		version = o.GetResourceVersion()
		if event.Type != watch.Bookmark {
			handle(event.Type, o)
		}
	}
	// A healthy watch delivers at least a bookmark. The client library reports a broken connection as an empty watch.
	if version == from {
		return "", errors.New("the watch delivered no event")
	}
	return version, ctx.Err()
}
