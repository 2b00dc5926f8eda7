package gc

import (
	"context"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// archives lists the loaded images in an installation's store that no cluster refers to. A store that
// is down blocks nothing else, and its client reports the outage.
func (c *Collector) archives(ctx context.Context) (resources []resource) {
	if c.Images == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	names, _ := c.Images.Leftovers(ctx, func(ctx context.Context) ([]v1.Cluster, error) {
		var all v1.ClusterList
		err := c.Management.APIReader.List(ctx, &all)
		return all.Items, err
	})
	for _, name := range names {
		resources = append(resources, resource{
			kind: "archive", name: name, remove: func(ctx context.Context) error { return c.Images.Store.Delete(ctx, name) },
		})
	}
	return resources
}
