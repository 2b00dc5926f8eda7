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

// Watcher is told of what it watches until See says done or fails, or the context ends.
type Watcher[T any] struct {
	// See gets the present state, at first and after each change.
	See func(T) (done bool, err error)
	// Lost gets each failure to reach the API. The watch goes on, so it outlives a restart.
	Lost func(error)
}

// WatchCluster follows a cluster. See gets nil once it is gone, even if its name is taken again.
func (c *Client) WatchCluster(ctx context.Context, cluster *v1.Cluster, w Watcher[*v1.Cluster]) error {
	return followOne(ctx, c, &v1.ClusterList{}, cluster, w)
}

// WatchMachine is WatchCluster for a machine.
func (c *Client) WatchMachine(ctx context.Context, machine *v1.Machine, w Watcher[*v1.Machine]) error {
	return followOne(ctx, c, &v1.MachineList{}, machine, w)
}

// WatchMachines follows all machines of a cluster, in the order of their names.
func (c *Client) WatchMachines(ctx context.Context, cluster string, w Watcher[[]*v1.Machine]) error {
	return follow(ctx, c, &v1.MachineList{}, kube.MatchingLabels{v1.ClusterLabel: cluster}, w)
}

func followOne[T kube.Object](ctx context.Context, c *Client, empty kube.ObjectList, object T, w Watcher[T]) error {
	return follow(ctx, c, empty, kube.MatchingFields{"metadata.name": object.GetName()}, Watcher[[]T]{
		Lost: w.Lost,
		See: func(all []T) (bool, error) {
			var found T
			if len(all) > 0 && all[0].GetUID() == object.GetUID() {
				found = all[0]
			}
			return w.See(found)
		},
	})
}

func follow[T kube.Object](ctx context.Context, c *Client, empty kube.ObjectList, selector kube.ListOption, w Watcher[[]T]) error {
	var verdict error
	see := func(objects map[string]T) (stop bool) {
		var all []T
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			all = append(all, objects[name])
		}
		stop, verdict = w.See(all)
		return stop || verdict != nil
	}
	for {
		stopped, err := listAndWatch(ctx, c, empty.DeepCopyObject().(kube.ObjectList), selector, see)
		if stopped {
			return verdict
		}
		if err != nil && ctx.Err() == nil {
			w.Lost(err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(retryDelay):
		}
	}
}

// listAndWatch follows the objects for as long as one watch lasts.
func listAndWatch[T kube.Object](ctx context.Context, c *Client, list kube.ObjectList, selector kube.ListOption, see func(map[string]T) bool) (stopped bool, err error) {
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
	if see(objects) {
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
		if see(objects) {
			return true, nil
		}
	}
	return false, nil
}
