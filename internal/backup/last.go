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

// lastBackupTimeout is the longest that a deletion waits while neither its own last backup nor one ahead
// of it makes progress. A call to a store that hangs is abandoned much sooner.
const lastBackupTimeout = 5 * time.Minute

// IsLast reports whether a backup is one that a cluster's deletion waits for.
func IsLast(b *v1.Backup) bool { return b.Spec.Reason == v1.BackupDeletion && b.Spec.ImportID == "" }

// EnsureLast requests the last backup of a cluster that is being deleted. The result is
// done, pending, or stalled if there will be no backup.
func (m *Manager) EnsureLast(ctx context.Context, c *v1.Cluster, now time.Time) (condition.Step, error) {
	none := func(reason v1.Reason, why string) (condition.Step, error) {
		return condition.Stalled(v1.ConditionLastBackup, reason, why), nil
	}
	if c.Annotations[v1.ForceAnnotation] == "true" {
		return condition.Stalled(v1.ConditionLastBackup, v1.ReasonSkipped, "the deletion is forced"), m.abandonLast(ctx, c)
	}
	if c.Status.Replicas == 0 {
		return none(v1.ReasonSkipped, "the control plane never served")
	}
	late := now.Sub(m.notBeforeStart(c.DeletionTimestamp.Time)) > lastBackupTimeout && now.Sub(m.stalls.lastProgress()) > lastBackupTimeout
	b, err := m.Ensure(ctx, c, schedule.LastName(c), v1.BackupDeletion)
	switch {
	case apierrors.IsForbidden(err), apierrors.IsAlreadyExists(err), err != nil && late:
		return none(v1.ReasonFailed, err.Error())
	case err != nil:
		return condition.Step{}, err
	case schedule.Stored(b):
		return condition.Done(v1.ConditionLastBackup, v1.ReasonStored, b.Name), nil
	case schedule.Failed(b):
		return none(v1.ReasonFailed, condition.Of(b.Status.Conditions, v1.ConditionReady).Message)
	case late:
		why := fmt.Sprintf("it has made no progress for %v", lastBackupTimeout)
		return condition.Stalled(v1.ConditionLastBackup, v1.ReasonFailed, why), m.abandonLast(ctx, c)
	}
	return condition.Pending(v1.ConditionLastBackup, v1.ReasonCopying, b.Name), nil
}

// abandonLast cancels a last backup that is in progress.
func (m *Manager) abandonLast(ctx context.Context, c *v1.Cluster) error {
	b := &v1.Backup{}
	err := m.Management.APIReader.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: schedule.LastName(c)}, b)
	if err == nil && !schedule.Stored(b) {
		err = m.Management.Delete(ctx, b)
	}
	return client.IgnoreNotFound(err)
}

// notBeforeStart returns the later of t and the service's start, so that downtime does not count towards a timeout.
func (m *Manager) notBeforeStart(t time.Time) time.Time {
	if t.Before(m.Started) {
		return m.Started
	}
	return t
}

// ExpireAutomatic sets an expiry time on the automatic backups of a cluster that is being deleted.
func (m *Manager) ExpireAutomatic(ctx context.Context, c *v1.Cluster) error {
	all, err := m.list(ctx, client.ObjectKeyFromObject(c))
	for _, cached := range all {
		if err != nil || cached.Status.Expires != nil || !cached.BelongsTo(c) || !schedule.ExpiresWithCluster(&cached) {
			continue
		}
		b := cached.DeepCopy()
		b.Status.Expires = new(metav1.NewTime(m.Clock.Now().Add(schedule.KeptAfterDeletion)))
		err = client.IgnoreNotFound(m.Management.Status().Patch(ctx, b, client.MergeFrom(&cached)))
	}
	return err
}
