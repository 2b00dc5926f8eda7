package backup

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/wire"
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
	if err != nil || k.Site.embedded && s.Stores[0] == (wire.BackupStore{}) {
		return err // The home's disk is watched as the control plane's.
	}
	to, err := k.openStore(s.Stores[0])
	if err != nil {
		return err
	}
	return store.Try(ctx, to)
}
