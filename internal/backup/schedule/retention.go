package schedule

import (
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	v1 "github.com/wetdock/wetdock/api/v1"
)

const (
	// operationsKept is how many backups are kept for each of upgrades, restores and rotations.
	operationsKept = 3
	// changesKept is how many backups are kept of those that changes of the management data trigger.
	changesKept = 10
	// lastBackupsKept bounds a project's last backups, which would otherwise use up its 2,000 Backup objects.
	lastBackupsKept = 500
	// leastExpiringSpace is the room for expiring backups under a smaller quota. Any one backup fits, since etcd holds at most 8 GiB.
	leastExpiringSpace = 20 << 30

	// HourlyPrefix begins the names of the management data's backups by the default schedule. A cluster's have its spec to tell.
	HourlyPrefix = v1.ManagementData + "-hourly"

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
// They count against no quota, so the oldest go early if there are too many, or if they outgrow the project's quota of space.
func Expired(backups []v1.Backup, quota *resource.Quantity, now time.Time) (expired []v1.Backup, next time.Time) {
	count, space := lastBackupsKept, int64(math.MaxInt64)
	if quota != nil {
		space = max(quota.Value(), leastExpiringSpace)
	}
	for _, b := range NewestFirst(backups) {
		if b.Status.Expires == nil || b.DeletionTimestamp != nil {
			continue
		}
		isLast := b.Spec.Reason == v1.BackupDeletion
		if isLast && Stored(&b) {
			count--
		}
		space -= b.Status.Size
		if at := b.Status.Expires.Time; !now.Before(at) || isLast && count < 0 || space < 0 {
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
	switch {
	case b.Spec.Reason != v1.BackupSchedule, !Stored(b):
		return false
	case b.OfManagement():
		return !strings.HasPrefix(b.Name, HourlyPrefix)
	}
	return b.Status.ClusterSpec != nil && b.Status.ClusterSpec.Backups.Schedule != ""
}
