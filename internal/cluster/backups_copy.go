package cluster

import (
	"context"
	"errors"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/etcd"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/records"
)

// ServeCopy lends use an etcd that runs on a copy of the cluster's database, and leaves the cluster's own data alone.
func (r *Reconciler) ServeCopy(ctx context.Context, c *v1.Cluster, use func(context.Context, etcd.Client) error) error {
	if has, err := r.Runner.HasData(ctx, c.Status.ID); err != nil {
		return err
	} else if !has {
		return errors.New("the control plane has no data")
	}
	programs, err := r.Supply.Plane(ctx, c.Status.Version, nil)
	if err != nil {
		return err
	}
	p := &pass{Reconciler: r, cluster: c}
	return r.Runner.Stage(ctx, c.Status.ID, plane.Snapshot{
		Own: true, Bump: 1, Programs: programs, Adapt: use,
		Describe: func(ctx context.Context) (plane.Description, error) {
			if !c.Status.Stopped {
				return plane.Description{}, errors.New("no replica of the control plane answers")
			}
			return p.describeForStaging(ctx)
		},
	})
}

func (p *pass) describeForStaging(ctx context.Context) (d plane.Description, err error) {
	if p.ranges, err = records.RangesOf(p.cluster); err == nil {
		d, _, err = p.describe(ctx)
	}
	return d, err
}
