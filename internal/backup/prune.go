package backup

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
)

var pruneStep = crashpoint.Declare("backup", "prune")

// list returns the cached backups of all clusters, current or deleted, that have had this name.
func (m *Manager) list(ctx context.Context, cluster client.ObjectKey) ([]v1.Backup, error) {
	var all v1.BackupList
	err := m.Management.List(ctx, &all, client.InNamespace(cluster.Namespace), client.UnsafeDisableDeepCopy)
	return slices.DeleteFunc(all.Items, func(b v1.Backup) bool { return b.Spec.Cluster != cluster.Name }), err
}

// prune deletes the backups that the policy no longer keeps. It skips those of an earlier cluster with the same name.
func (m *Manager) prune(ctx context.Context, cluster client.ObjectKey, id string, policy v1.BackupPolicy) error {
	all, err := m.list(ctx, cluster)
	if err != nil {
		return err
	}
	own := slices.DeleteFunc(all, func(b v1.Backup) bool { return b.Status.ClusterID != "" && b.Status.ClusterID != id })
	_, err = m.discard(ctx, schedule.Surplus(own, policy))
	return err
}

// discard deletes backups that are no longer kept. It skips a backup that a restore needs. It also skips one whose file it
// cannot find, because the file would reappear with its store and then have no Backup object.
func (m *Manager) discard(ctx context.Context, backups []v1.Backup) (deleted []v1.Backup, _ error) {
	if len(backups) == 0 {
		return nil, nil
	}
	var clusters v1.ClusterList
	if err := m.Management.List(ctx, &clusters, client.InNamespace(backups[0].Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	unreachable := map[string]bool{}
	for _, b := range backups {
		if unreachable[b.Status.Store] || slices.ContainsFunc(clusters.Items, func(c v1.Cluster) bool { return restoresFrom(&c, b.Name) }) {
			continue
		}
		if schedule.Stored(&b) {
			if err := m.checkFile(ctx, &b); err != nil {
				unreachable[b.Status.Store] = !errors.Is(err, store.ErrMissing)
				continue
			}
		}
		slog.Info("deleting a backup that is no longer kept", "project", b.Namespace, "name", b.Name)
		err := pruneStep.Run(func() error {
			unchanged := client.Preconditions{UID: &b.UID, ResourceVersion: &b.ResourceVersion}
			return client.IgnoreNotFound(m.Management.Delete(ctx, b.DeepCopy(), unchanged))
		})
		if err != nil {
			return deleted, err
		}
		deleted = append(deleted, b)
	}
	return deleted, nil
}

func restoresFrom(c *v1.Cluster, backup string) bool {
	if op := c.Status.Operation(); op != nil && op.Restore != nil {
		return op.Restore.Backup == backup
	}
	return c.Spec.RestoreFrom == backup && c.Status.Endpoint == ""
}

func (m *Manager) checkFile(ctx context.Context, b *v1.Backup) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	from, err := m.storeOf(ctx, b)
	if err != nil {
		return err
	}
	file, _, err := from.Get(ctx, fileOf(b).String())
	if err != nil {
		return err
	}
	return file.Close()
}
