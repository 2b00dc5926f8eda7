package backup

import (
	"context"
	"io"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// minBackupSize is less than the size of an empty cluster's backup.
const minBackupSize = 16 << 10

// CheckSpace returns an error if a backup of the cluster would fail now, because of the quota or
// the store. It estimates the size from the cluster's latest backup.
func (m *Manager) CheckSpace(ctx context.Context, c *v1.Cluster) error {
	limit, err := m.remainingQuota(ctx, c.Namespace)
	if err != nil {
		return err
	}
	var all v1.BackupList
	if err := m.Management.List(ctx, &all, client.InNamespace(c.Namespace)); err != nil {
		return err
	}
	size, taken := int64(minBackupSize), time.Time{}
	for i := range all.Items {
		if s := &all.Items[i].Status; s.ClusterID == c.Status.ID && s.Taken != nil && s.Taken.After(taken) {
			size, taken = s.Size, s.Taken.Time
		}
	}
	if size > limit.left {
		return limit.exceeded
	}
	s, err := m.readSettings(ctx)
	if err != nil {
		return err
	}
	if m.Platform.embedded && s.Stores[0] == (userapi.BackupStore{}) {
		return capacity.CheckDisk(m.Platform.home, size)
	}
	to, err := m.store(ctx, s, store.ID(s.Stores[0]))
	if err != nil {
		return err
	}
	if m.sharesDisk(to) {
		if err := capacity.CheckDisk(m.Platform.home, size); err != nil {
			return err
		}
	}
	return store.Probe(ctx, to)
}

// sharesDisk reports whether a store is on the disk that the control planes and local machines use.
func (m *Manager) sharesDisk(to store.Store) bool {
	dir, ok := to.(store.Directory)
	return ok && m.Platform.embedded && disk.SameFileSystem(dir.Dir, string(m.Platform.home))
}

// guardDiskReserve wraps the writer of a backup's file so that it does not use the disk's reserve. A backup of the management data
// may use the reserve. So may a cluster's last backup, which is smaller than what the deletion frees.
func (m *Manager) guardDiskReserve(b *v1.Backup, to store.Store, w io.Writer) io.Writer {
	switch {
	case !m.sharesDisk(to):
		return w
	case b.OfManagement() || b.Spec.Reason == v1.BackupDeletion:
		return capacity.PriorityWriter(m.Platform.home, w)
	}
	return capacity.Writer(m.Platform.home, w)
}
