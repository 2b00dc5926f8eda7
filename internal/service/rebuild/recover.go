package rebuild

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/cluster/operation"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// Survivors describes what still exists of the clusters at the destination of a rebuild or a move.
type Survivors struct {
	// Taken is when the backup of the management data was taken.
	Taken       time.Time
	CurrentKeys []string
	Machines    ondisk.Machines
	HasData     func(clusterID string) (bool, error)
}

// RecoverClusters restores each cluster without data from its newest backup, and replaces each local machine without files.
func RecoverClusters(ctx context.Context, backups *backup.Manager, have Survivors) error {
	var clusters v1.ClusterList
	if err := backups.Management.APIReader.List(ctx, &clusters); err != nil {
		return err
	}
	for i := range clusters.Items {
		c := &clusters.Items[i]
		if c.Status.ID == "" || c.DeletionTimestamp != nil {
			continue
		}
		if err := errors.Join(dropLostMachines(ctx, backups.Management, c, have.Machines), recoverCluster(ctx, backups, c, have)); err != nil {
			return fmt.Errorf("cluster %s: %w", c.Name, err)
		}
	}
	return nil
}

func dropLostMachines(ctx context.Context, objects *management.Client, c *v1.Cluster, onHost ondisk.Machines) error {
	machines, err := objects.UncachedMachines(ctx, c.Status.ID)
	for i := range machines {
		if m := &machines[i]; m.Spec.Type == v1.MachineLocal && !onHost.Exists(m.Spec.ID) {
			err = errors.Join(err, objects.DeleteMachine(ctx, m, true))
		}
	}
	return err
}

func recoverCluster(ctx context.Context, backups *backup.Manager, c *v1.Cluster, have Survivors) error {
	if has, err := have.HasData(c.Status.ID); has || err != nil {
		return err
	}
	b, m, err := backups.NewestIntact(ctx, c)
	if err != nil || b == nil && c.Status.Endpoint == "" {
		return err // A cluster that is not known to have started has lost no data.
	}
	if m.Keys != nil && !slices.Contains(have.CurrentKeys, c.Status.ID) {
		stored, err := backups.Management.Keys(ctx, c.Status.ID)
		if errors.Is(err, management.ErrNotFound) || err == nil && m.Taken.After(have.Taken) {
			stored.Keys = *m.Keys
			stored.Rotation = plane.Rotation{} // Its operation is not in the restored management data.
			err = backups.Management.SaveKeys(ctx, c.Status.ID, stored)
		}
		if err != nil {
			return err
		}
	}
	c.Status.Images = nil // Their archives may have been lost with the data.
	operation.Recover(c, b, time.Now())
	return backups.Management.Status().Update(ctx, c)
}
