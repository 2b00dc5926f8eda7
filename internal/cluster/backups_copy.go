package cluster

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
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
	p, op := &pass{Reconciler: r, cluster: c}, c.Status.Operation()
	return r.stageAlone(ctx, c.Status.ID, plane.Snapshot{
		UseReserve: c.DeletionTimestamp != nil || op != nil && op.Type == v1.OperationRestore, // The data is about to go.
		Own:        true, Bump: 1, Programs: programs, Adapt: use,
		Describe: func(ctx context.Context) (plane.Description, error) {
			if !c.Status.Stopped {
				return plane.Description{}, errors.New("no replica of the control plane answers")
			}
			return p.describeForStaging(ctx)
		},
	})
}

// stageAlone waits its turn, since a backup of a stopped cluster may still be under way when a restore or a deletion begins.
func (r *Reconciler) stageAlone(ctx context.Context, id string, s plane.Snapshot) error {
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		_, busy := r.staging.LoadOrStore(id, true)
		return !busy, nil
	})
	if err != nil {
		return err
	}
	defer r.staging.Delete(id)
	return r.Runner.Stage(ctx, id, s)
}

func (p *pass) describeForStaging(ctx context.Context) (d plane.Description, err error) {
	if p.ranges, err = management.RangesOf(p.cluster); err == nil {
		d, _, err = p.describe(ctx)
	}
	return d, err
}
