package controlplane

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// Stage turns a snapshot into new data for a control plane, beside the data that it runs on.
func (m *Manager) Stage(ctx context.Context, c *v1.Cluster, s plane.Snapshot) error {
	s.Describe = func(ctx context.Context) (plane.Description, error) {
		if s.FromOwnDatabase && !c.Status.Stopped {
			return plane.Description{}, errors.New("no replica of the control plane answers")
		}
		d, _, err := m.describe(ctx, c, nil, Target{})
		return d, err
	}
	// A backup of a stopped cluster may still be staging when a restore or a deletion begins.
	err := wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		_, busy := m.staging.LoadOrStore(c.Status.ID, true)
		return !busy, nil
	})
	if err != nil {
		return err
	}
	defer m.staging.Delete(c.Status.ID)
	return m.Runner.Stage(ctx, c.Status.ID, s)
}

// Swap stops a control plane, and replaces its data with the staged data.
func (m *Manager) Swap(ctx context.Context, id string) error {
	m.ClusterClients.Close(id) // The cached objects are about to become wrong.
	return m.Runner.Swap(ctx, id)
}

// ServeCopy calls use with an etcd that runs on a copy of the cluster's database. The cluster's own data is not changed.
func (m *Manager) ServeCopy(ctx context.Context, c *v1.Cluster, use func(context.Context, etcd.Client) error) error {
	has, err := m.Runner.HasData(ctx, c.Status.ID)
	if err != nil {
		return err
	}
	if !has {
		return errors.New("the control plane has no data")
	}
	programs, err := m.Artifacts.Plane(ctx, c.Status.Version, nil)
	if err != nil {
		return err
	}
	op := c.Status.Operation()
	aboutToBeDeleted := c.DeletionTimestamp != nil || op != nil && op.Type == v1.OperationRestore
	return m.Stage(ctx, c, plane.Snapshot{FromOwnDatabase: true, UseReserve: aboutToBeDeleted, Bump: 1, Binaries: programs, Adapt: use})
}
