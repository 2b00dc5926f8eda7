package schedule

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
)

const (
	// operationsKept is how many backups are kept for each of upgrades, restores and rotations.
	operationsKept = 3
	// changesKept is how many of the backups triggered by changes to the management data are kept.
	changesKept = 10
	// minExpiringSpace is the space that a project's expiring backups may always use in a store. Any
	// single backup fits, since etcd holds at most 8 GiB.
	minExpiringSpace = 20 << 30

	// MaxExpiring limits a tenant's expiring backups, which would otherwise use up its 2,000 Backup objects.
	MaxExpiring = 1500

	// HourlyPrefix starts the names of the management data's backups that the default schedule takes. A
	// cluster's backups need no prefix, because their saved spec shows the schedule.
	HourlyPrefix = v1.ManagementData + "-hourly"

	// KeptAfterDeletion is how long a deleted cluster's automatic backups are kept.
	KeptAfterDeletion = 7 * 24 * time.Hour
)

// Surplus returns the backups of one cluster that the retention policy no longer keeps. Each reason is counted separately. Only
// a stored backup displaces another stored one, and a failed backup is kept until the next attempt.
func Surplus(backups []v1.Backup, policy v1.BackupPolicy) (surplus []v1.Backup) {
	if policy.Off() {
		return nil
	}
	remaining := map[v1.BackupReason]int32{
		v1.BackupSchedule: policy.Kept(), v1.BackupChange: changesKept,
		v1.BackupUpgrade: operationsKept, v1.BackupRestore: operationsKept, v1.BackupRotation: operationsKept,
		firstRestore: operationsKept,
	}
	later := map[v1.BackupReason]bool{}
	for _, b := range NewestFirst(backups) {
		reason := b.Spec.Reason
		if _, bounded := remaining[reason]; !bounded || b.DeletionTimestamp != nil {
			continue
		}
		if policy.Schedule == "" && fromChosenSchedule(&b) {
			continue // The default schedule must not delete the backups of a schedule that a user chose.
		}
		if Stored(&b) {
			counted := reason
			if isFirstRestore(&b, backups) {
				counted = firstRestore
			}
			remaining[counted]--
			if remaining[counted] < 0 {
				surplus = append(surplus, b)
			}
		} else if later[reason] && Failed(&b) {
			surplus = append(surplus, b)
		}
		later[reason] = true
	}
	return surplus
}

// firstRestore counts the backups that begin a series of restores separately. A user who tries one
// backup after another has the original data only in the first.
const firstRestore v1.BackupReason = "first restore"

func isFirstRestore(b *v1.Backup, all []v1.Backup) bool {
	return b.Spec.Reason == v1.BackupRestore && !slices.ContainsFunc(all, func(other v1.Backup) bool {
		gap := b.Time().Sub(other.Time())
		return other.Spec.Reason == v1.BackupRestore && Stored(&other) && gap > 0 && gap < 24*time.Hour
	})
}

// ExpiresWithCluster reports whether a backup gets an expiry time when its cluster is deleted. Backups that a user
// asked for, manually, by a schedule or with an upgrade, stay until they are deleted.
func ExpiresWithCluster(b *v1.Backup) bool {
	reason := b.Spec.Reason
	return reason == v1.BackupRestore || reason == v1.BackupRotation || reason == v1.BackupSchedule && !fromChosenSchedule(b)
}

// Expired returns the expired backups of one project, and when the next one expires, or zero.
func Expired(backups []v1.Backup, now time.Time) (expired []v1.Backup, next time.Time) {
	for _, b := range backups {
		if b.Status.Expires == nil || b.DeletionTimestamp != nil {
			continue
		}
		if at := b.Status.Expires.Time; !now.Before(at) {
			expired = append(expired, b)
		} else if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	return expired, next
}

// Excess returns the backups that must be deleted before they expire, since no quota keeps a tenant from filling the host with them.
// The oldest are chosen first, and stored final backups only after all others. share returns how many bytes the project may use in a
// store, given its current usage; it is called only when the project is over its quota.
func Excess(backups []v1.Backup, project *v1.Project, now time.Time, share func(store string, used int64) int64) (excess []v1.Backup) {
	if project.Name == "" || project.Name == v1.DefaultProject {
		return nil // These backups belong to the operator.
	}
	var last, others []v1.Backup
	used := map[string]int64{}
	for _, b := range NewestFirst(backups) {
		switch {
		case b.Status.Expires == nil, b.DeletionTimestamp != nil, !now.Before(b.Status.Expires.Time):
			continue
		case b.Spec.Reason == v1.BackupDeletion && !Failed(&b):
			last = append(last, b)
		default:
			others = append(others, b)
		}
		used[b.Status.Store] += b.Status.Size
	}
	over := map[string]int64{}
	if quota := project.Spec.Quota.BackupSpace; quota != nil {
		granted := max(quota.Value(), minExpiringSpace)
		for store, bytes := range used {
			if bytes > granted {
				over[store] = bytes - max(granted, share(store, bytes))
			}
		}
	}
	left := len(last) + len(others)
	for _, b := range slices.Backward(slices.Concat(last, others)) {
		if left > MaxExpiring || over[b.Status.Store] > 0 && b.Status.Size > 0 {
			excess = append(excess, b)
			over[b.Status.Store] -= b.Status.Size
			left--
		}
	}
	return excess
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
