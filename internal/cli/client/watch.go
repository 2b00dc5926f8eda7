package client

import (
	"context"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	kube "sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
)

const retryDelay = 250 * time.Millisecond

// Watcher holds the callbacks of a watch. The watch runs until OnChange returns done or an error, or the context is cancelled.
type Watcher[T any] struct {
	// OnChange receives the current state, at first and after each change.
	OnChange func(T) (done bool, err error)
	// OnError receives each failure to reach the API. The watch continues, so it survives a restart of the service.
	OnError func(error)
}

// WatchCluster watches a cluster. OnChange receives nil once the cluster is deleted, even if its name is reused.
func (c *Client) WatchCluster(ctx context.Context, cluster *v1.Cluster, w Watcher[*v1.Cluster]) error {
	return watchObject(ctx, c, &v1.ClusterList{}, cluster, w)
}

// WatchMachine is WatchCluster for a machine.
func (c *Client) WatchMachine(ctx context.Context, machine *v1.Machine, w Watcher[*v1.Machine]) error {
	return watchObject(ctx, c, &v1.MachineList{}, machine, w)
}

// WatchMachines watches all machines of a cluster, sorted by name.
func (c *Client) WatchMachines(ctx context.Context, cluster string, w Watcher[[]*v1.Machine]) error {
	return watchList(ctx, c, &v1.MachineList{}, kube.MatchingLabels{v1.ClusterLabel: cluster}, w)
}

func watchObject[T kube.Object](ctx context.Context, c *Client, empty kube.ObjectList, object T, w Watcher[T]) error {
	return watchList(ctx, c, empty, kube.MatchingFields{"metadata.name": object.GetName()}, Watcher[[]T]{
		OnError: w.OnError,
		OnChange: func(all []T) (bool, error) {
			var found T
			if len(all) > 0 && all[0].GetUID() == object.GetUID() {
				found = all[0]
			}
			return w.OnChange(found)
		},
	})
}

func watchList[T kube.Object](ctx context.Context, c *Client, empty kube.ObjectList, selector kube.ListOption, w Watcher[[]T]) error {
	var callbackErr error
	notify := func(objects map[string]T) (stop bool) {
		var all []T
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			all = append(all, objects[name])
		}
		stop, callbackErr = w.OnChange(all)
		return stop || callbackErr != nil
	}
	for {
		stopped, err := listAndWatch(ctx, c, empty.DeepCopyObject().(kube.ObjectList), selector, notify)
		if stopped {
			return callbackErr
		}
		if err != nil && ctx.Err() == nil {
			w.OnError(err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(retryDelay):
		}
	}
}

// listAndWatch lists the objects, and then reports their changes until one watch request ends.
func listAndWatch[T kube.Object](
	ctx context.Context, c *Client, list kube.ObjectList, selector kube.ListOption, notify func(map[string]T) bool,
) (stopped bool, err error) {
	project := kube.InNamespace(c.Project)
	if err := c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, list, project, selector) }); err != nil {
		return false, err
	}
	objects := map[string]T{}
	if err := meta.EachListItem(list, func(o runtime.Object) error {
		objects[o.(T).GetName()] = o.(T)
		return nil
	}); err != nil {
		return false, err
	}
	if notify(objects) {
		return true, nil
	}
	from := &kube.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}}
	events, err := c.api.Watch(ctx, list, project, selector, from)
	if err != nil {
		return false, c.explain(ctx, err)
	}
	defer events.Stop()
	for event := range events.ResultChan() {
		object, ok := event.Object.(T)
		switch {
		case !ok:
			return false, apierrors.FromObject(event.Object)
		case event.Type == watch.Deleted:
			delete(objects, object.GetName())
		default:
			objects[object.GetName()] = object
		}
		if notify(objects) {
			return true, nil
		}
	}
	return false, nil
}
