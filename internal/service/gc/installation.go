package gc

import (
	"context"
	"time"

	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/installation"
)

// Planes are the control planes in a host cluster, each in a namespace of its own.
type Planes interface {
	// IDs lists the control planes whose namespaces carry the service's marker.
	IDs(context.Context) ([]string, error)
	// Remove returns an error until the namespace and its volumes are deleted.
	Remove(ctx context.Context, id string) error
}

// listResources lists everything that carries the service's marker, on a single host or in an installation.
func (c *Collector) listResources(ctx context.Context) ([]resource, error) {
	if c.Planes == nil {
		return c.listHostResources()
	}
	ids, err := c.Planes.IDs(ctx)
	resources := c.directories()
	for _, id := range ids {
		resources = append(resources, resource{
			kind: "namespace", name: installation.PlaneNamespace(id), owner: owner{cluster, id},
			remove: func(ctx context.Context) error { return c.removePlane(ctx, id) },
		})
	}
	return resources, err
}

// removePlane waits for the host cluster, which takes a few seconds to delete a namespace.
func (c *Collector) removePlane(ctx context.Context, id string) error {
	return poll.Until(ctx, time.Second/2, 20*time.Second, func() error { return c.Planes.Remove(ctx, id) })
}

// planes lists the IDs of clusters' control planes, whether or not they have a Cluster object.
func (c *Collector) planes(ctx context.Context) ([]string, error) {
	if c.Planes != nil {
		return c.Planes.IDs(ctx)
	}
	return clusterPlanes(c.Home, c.ServiceID), CheckHome(c.Home, c.ServiceID)
}
