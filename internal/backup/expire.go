package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/kube/events"
	"github.com/wetdock/wetdock/internal/linux/disk"
)

// bucketShare is how many bytes one project's expiring backups may use in a bucket, which reports no free space.
const bucketShare = 1 << 40

// ReconcileExpiry deletes the expired backups of deleted clusters. Its requests name a project.
func (m *Manager) ReconcileExpiry(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var all v1.BackupList
	var project v1.Project
	err := errors.Join(
		m.Management.List(ctx, &all, client.InNamespace(req.Name), client.UnsafeDisableDeepCopy),
		client.IgnoreNotFound(m.Management.Get(ctx, req.NamespacedName, &project)))
	if err != nil {
		return reconcile.Result{}, err
	}
	now := m.Clock.Now()
	expired, next := schedule.Expired(all.Items, now)
	excess := schedule.Excess(all.Items, &project, now, func(id string, used int64) int64 { return m.shareOf(ctx, id, used) })
	if len(expired)+len(excess) > 0 {
		next = now.Add(time.Minute) // Some may have to wait for their store.
	}
	_, errExpired := m.discard(ctx, expired)
	early, errExcess := m.discard(ctx, excess)
	for i := range early {
		m.reportEarlyRemoval(ctx, &early[i])
	}
	return m.requeueAt(next, errors.Join(errExpired, errExcess))
}

// shareOf returns how many bytes a project's expiring backups may use in a store, given how many
// they use now. On a disk, they must leave as much space free as they use.
func (m *Manager) shareOf(ctx context.Context, storeID string, used int64) int64 {
	in, err := m.storeOf(ctx, &v1.Backup{Status: v1.BackupStatus{Store: storeID}})
	if err != nil {
		return used // Nothing is deleted on a guess.
	}
	dir, isDir := in.(store.Directory)
	switch {
	case !isDir && storeID == defaultStoreID:
		return 0 // An installation's volume also holds every project's images, and does not report its free space.
	case !isDir:
		return bucketShare
	}
	free, err := disk.Free(dir.Dir)
	if err != nil {
		return used
	}
	return (used + free) / 2
}

func (m *Manager) reportEarlyRemoval(ctx context.Context, b *v1.Backup) {
	slog.Warn("deleted a backup before it expired, because its project's backups of deleted clusters exceed their limit",
		"project", b.Namespace, "name", b.Name)
	message := fmt.Sprintf("backup %s of the deleted cluster %s was deleted, though it was to be kept until %s: the project's backups of deleted clusters are more than %d, "+
		"or take more than their share of the store. Delete those that you do not need with wetdock backup delete, or delete clusters with --force",
		b.Name, b.Spec.Cluster, b.Status.Expires.UTC().Format(time.DateTime+" MST"), schedule.MaxExpiring)
	about := corev1.ObjectReference{APIVersion: v1.GroupVersion.String(), Kind: "Backup", Namespace: b.Namespace, Name: b.Name, UID: b.UID}
	event := events.Event{Type: corev1.EventTypeWarning, Reason: "BackupDeletedEarly", Message: message}
	event.Post(ctx, events.Target{Client: m.Management, Source: events.Service, About: about, Meta: metav1.ObjectMeta{Namespace: b.Namespace}})
}
