package backup

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// lastBackupTime is the longest that a deletion waits while no last backup makes progress, its own or one that is ahead of it.
// A store that hangs is given up much sooner.
const lastBackupTime = 5 * time.Minute

// IsLast reports whether a backup is one that a cluster's deletion waits for.
func IsLast(b *v1.Backup) bool { return b.Spec.Reason == v1.BackupDeletion && b.Spec.ImportID == "" }

// Last takes the last backup of a cluster that is being deleted. The result is done, stalled if there will be none, or pending.
func (k *Keeper) Last(ctx context.Context, c *v1.Cluster, now time.Time) (condition.Step, error) {
	none := func(reason, why string) (condition.Step, error) {
		return condition.Stalled(v1.ConditionLastBackup, reason, why), nil
	}
	if c.Annotations[v1.ForceAnnotation] == "true" {
		return condition.Stalled(v1.ConditionLastBackup, "Skipped", "the deletion is forced"), k.abandonLast(ctx, c)
	}
	if c.Status.Replicas == 0 {
		return none("Skipped", "the control plane never served")
	}
	late := now.Sub(k.sinceStart(c.DeletionTimestamp.Time)) > lastBackupTime && now.Sub(k.stalls.lastProgress()) > lastBackupTime
	b, err := k.Ensure(ctx, c, schedule.LastName(c), v1.BackupDeletion)
	switch {
	case apierrors.IsForbidden(err), apierrors.IsAlreadyExists(err), err != nil && late:
		return none("Failed", err.Error())
	case err != nil:
		return condition.Step{}, err
	case schedule.Stored(b):
		return condition.Done(v1.ConditionLastBackup, "Stored", b.Name), nil
	case schedule.Failed(b):
		return none("Failed", condition.Of(b.Status.Conditions, v1.ConditionReady).Message)
	case late:
		return condition.Stalled(v1.ConditionLastBackup, "Failed", fmt.Sprintf("it has made no progress for %v", lastBackupTime)), k.abandonLast(ctx, c)
	}
	return condition.Pending(v1.ConditionLastBackup, "Copying", b.Name), nil
}

// abandonLast ends a last backup that is under way.
func (k *Keeper) abandonLast(ctx context.Context, c *v1.Cluster) error {
	b := &v1.Backup{}
	err := k.Records.Fresh.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: schedule.LastName(c)}, b)
	if err == nil && !schedule.Stored(b) {
		err = k.Records.Delete(ctx, b)
	}
	return client.IgnoreNotFound(err)
}

// sinceStart keeps the time that the service was down from counting towards a time limit.
func (k *Keeper) sinceStart(t time.Time) time.Time {
	if t.Before(k.Started) {
		return k.Started
	}
	return t
}

// ExpireAutomatic gives an expiry time to the backups that nobody asked for, of a cluster that is being deleted.
func (k *Keeper) ExpireAutomatic(ctx context.Context, c *v1.Cluster) error {
	all, err := k.list(ctx, client.ObjectKeyFromObject(c))
	for _, cached := range all {
		if err != nil || cached.Status.Expires != nil || !cached.BelongsTo(c) || !schedule.ExpiresWithCluster(&cached) {
			continue
		}
		b := cached.DeepCopy()
		b.Status.Expires = new(metav1.NewTime(k.Clock.Now().Add(schedule.KeptAfterDeletion)))
		err = client.IgnoreNotFound(k.Records.Status().Patch(ctx, b, client.MergeFrom(&cached)))
	}
	return err
}
