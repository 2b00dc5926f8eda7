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

// smallest is less than the backup of an empty cluster.
const smallest = 16 << 10

// Room tells why a backup of the cluster would fail now: the quota, going by its last one, or the store.
func (k *Keeper) Room(ctx context.Context, c *v1.Cluster) error {
	limit, err := k.allowance(ctx, c.Namespace)
	if err != nil {
		return err
	}
	var all v1.BackupList
	if err := k.Records.List(ctx, &all, client.InNamespace(c.Namespace)); err != nil {
		return err
	}
	size, taken := int64(smallest), time.Time{}
	for i := range all.Items {
		if s := &all.Items[i].Status; s.ClusterID == c.Status.ID && s.Taken != nil && s.Taken.After(taken) {
			size, taken = s.Size, s.Taken.Time
		}
	}
	if size > limit.left {
		return limit.exceeded
	}
	s, err := k.read(ctx)
	if err != nil {
		return err
	}
	if k.Site.embedded && s.Stores[0] == (userapi.BackupStore{}) {
		return capacity.CheckDisk(k.Site.home, size)
	}
	to, err := k.store(ctx, s, store.ID(s.Stores[0]))
	if err != nil {
		return err
	}
	if k.sharesDisk(to) {
		if err := capacity.CheckDisk(k.Site.home, size); err != nil {
			return err
		}
	}
	return store.Try(ctx, to)
}

// sharesDisk reports whether a store is on the disk that the control planes and local machines use.
func (k *Keeper) sharesDisk(to store.Store) bool {
	folder, ok := to.(store.Folder)
	return ok && k.Site.embedded && disk.Same(folder.Dir, string(k.Site.home))
}

// keepReserve wraps the writer of a backup's file, so that it stops short of the disk's reserve. The management data
// may use that, and so may a cluster's last backup, which is smaller than what its deletion frees.
func (k *Keeper) keepReserve(b *v1.Backup, to store.Store, w io.Writer) io.Writer {
	switch {
	case !k.sharesDisk(to):
		return w
	case b.OfManagement() || b.Spec.Reason == v1.BackupDeletion:
		return capacity.PriorityWriter(k.Site.home, w)
	}
	return capacity.Writer(k.Site.home, w)
}
