package gc

import (
	"context"
	"time"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
)

// Planes are the control planes in a host cluster, each in a namespace of its own.
type Planes interface {
	// IDs lists the planes whose namespaces carry the service's mark.
	IDs(context.Context) ([]string, error)
	// Remove fails until the namespace and its volumes are gone.
	Remove(ctx context.Context, id string) error
}

// survey lists all that carries the service's mark, wherever it runs.
func (c *Collector) survey(ctx context.Context) ([]thing, error) {
	if c.Planes == nil {
		return c.surveyHost()
	}
	ids, err := c.Planes.IDs(ctx)
	things := c.folders()
	for _, id := range ids {
		things = append(things, thing{
			kind: "namespace", name: installation.PlaneNamespace(id), owner: owner{cluster, id},
			remove: func(ctx context.Context) error { return c.removePlane(ctx, id) },
		})
	}
	return things, err
}

// removePlane waits for the host cluster, which takes some seconds for a namespace.
func (c *Collector) removePlane(ctx context.Context, id string) error {
	for began := time.Now(); ; {
		if err := c.Planes.Remove(ctx, id); err == nil || time.Since(began) > 20*time.Second || !pause.For(ctx, time.Second/2) {
			return err
		}
	}
}

// planes lists those of clusters, with or without a record.
func (c *Collector) planes(ctx context.Context) ([]string, error) {
	if c.Planes != nil {
		return c.Planes.IDs(ctx)
	}
	return clusterPlanes(c.Home, c.ServiceID), CheckHome(c.Home, c.ServiceID)
}
