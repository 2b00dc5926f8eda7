package schedule

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
)

const (
	// operationsKept is how many backups are kept for each of upgrades, restores and rotations.
	operationsKept = 3
	// changesKept is how many backups are kept of those that changes of the management data trigger.
	changesKept = 10
	// lastBackupsKept bounds a project's last backups, which would otherwise use up its 2,000 Backup objects.
	lastBackupsKept = 500

	// KeptAfterDeletion is how long a deleted cluster's automatic backups are kept.
	KeptAfterDeletion = 7 * 24 * time.Hour
)

// Surplus picks, from one cluster's backups, those that are no longer wanted. Each reason has a count of its own.
// Only a stored backup pushes out a stored one, and a failure is kept until the next attempt.
func Surplus(backups []v1.Backup, policy v1.BackupPolicy) (surplus []v1.Backup) {
	if policy.Off() {
		return nil
	}
	room := map[v1.BackupReason]int32{
		v1.BackupSchedule: policy.Kept(), v1.BackupChange: changesKept,
		v1.BackupUpgrade: operationsKept, v1.BackupRestore: operationsKept, v1.BackupRotation: operationsKept,
	}
	later := map[v1.BackupReason]bool{}
	for _, b := range NewestFirst(backups) {
		reason := b.Spec.Reason
		if _, bounded := room[reason]; !bounded || b.DeletionTimestamp != nil {
			continue
		}
		if policy.Schedule == "" && fromChosenSchedule(&b) {
			continue // Nobody asked for the default schedule, so it must not delete what somebody did ask for.
		}
		if Stored(&b) {
			if room[reason]--; room[reason] < 0 {
				surplus = append(surplus, b)
			}
		} else if later[reason] && Failed(&b) {
			surplus = append(surplus, b)
		}
		later[reason] = true
	}
	return surplus
}

// ExpiresWithCluster reports whether the deletion of its cluster gives a backup an expiry time.
// Those that someone asked for, by hand, by a schedule or with an upgrade, stay until they are deleted.
func ExpiresWithCluster(b *v1.Backup) bool {
	reason := b.Spec.Reason
	return reason == v1.BackupRestore || reason == v1.BackupRotation || reason == v1.BackupSchedule && !fromChosenSchedule(b)
}

// Expired picks, from one project's backups, those whose time is up. It also returns when the next one's is, or zero.
func Expired(backups []v1.Backup, now time.Time) (expired []v1.Backup, next time.Time) {
	lastBackups := 0
	for _, b := range NewestFirst(backups) {
		if b.Status.Expires == nil || b.DeletionTimestamp != nil {
			continue
		}
		isLast := b.Spec.Reason == v1.BackupDeletion
		if isLast && Stored(&b) {
			lastBackups++
		}
		if at := b.Status.Expires.Time; !now.Before(at) || isLast && lastBackups > lastBackupsKept {
			expired = append(expired, b)
		} else if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	return expired, next
}

// Failed reports whether the latest attempt at a backup has failed.
func Failed(b *v1.Backup) bool {
	return meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionStalled)
}

func fromChosenSchedule(b *v1.Backup) bool {
	return b.Spec.Reason == v1.BackupSchedule && b.Status.ClusterSpec != nil && b.Status.ClusterSpec.Backups.Schedule != ""
}
