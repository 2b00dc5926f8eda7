// Package schedule decides when automatic backups are taken, and which backups are kept.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// Next returns a schedule's first time after now.
func Next(text string, now time.Time) (time.Time, error) {
	next, err := next(text, now)
	if err != nil {
		err = fmt.Errorf(`%.128q is no schedule: %w; write it like "0 3 * * *" (minute, hour, day, month, weekday), "@daily" or "@every 6h"`, text, err)
	}
	return next, err
}

func next(text string, now time.Time) (time.Time, error) {
	words, zone := strings.Fields(text), "TZ=UTC"
	if len(words) > 0 && strings.HasPrefix(strings.TrimPrefix(words[0], "CRON_"), "TZ=") {
		zone, words = words[0], words[1:]
	}
	s, err := cron.ParseStandard(zone + " " + strings.ToLower(strings.Join(words, " ")))
	if err != nil {
		return time.Time{}, err
	}
	if every, ok := s.(cron.ConstantDelaySchedule); ok && every.Delay < time.Minute {
		return time.Time{}, errors.New("it is more often than once a minute")
	}
	if s.Next(now).IsZero() {
		return time.Time{}, errors.New("that day never comes")
	}
	return s.Next(now).UTC(), nil
}

// Validate checks a policy's schedule, which may also be empty or off.
func Validate(policy v1.BackupPolicy) error {
	if policy.Schedule == "" || policy.Off() {
		return nil
	}
	_, err := Next(policy.Schedule, time.Now())
	return err
}

// ForCluster returns a cluster's policy with its defaults filled in. The daily time is derived from the cluster's ID, so that
// clusters do not all start at once. The first backup comes 12 to 24 hours after the cluster was created.
func ForCluster(c *v1.Cluster, policy v1.BackupPolicy) v1.BackupPolicy {
	at := c.CreationTimestamp.UTC().Add(-time.Duration(1+spread(c.Status.ID, 12*60-1)) * time.Minute)
	return v1.BackupPolicy{Schedule: cmp.Or(policy.Schedule, fmt.Sprintf("%d %d * * *", at.Minute(), at.Hour())), Keep: policy.Kept()}
}

// ForManagement returns the management data's policy with its defaults filled in: hourly, and a day's worth kept.
func ForManagement(serviceID string, policy v1.BackupPolicy) v1.BackupPolicy {
	if policy.Schedule != "" {
		return v1.BackupPolicy{Schedule: policy.Schedule, Keep: policy.Kept()}
	}
	return v1.BackupPolicy{Schedule: fmt.Sprintf("%d * * * *", spread(serviceID, 60)), Keep: cmp.Or(policy.Keep, 24)}
}

func spread(id string, n uint32) uint32 { return crc32.ChecksumIEEE([]byte(id)) % n }

// Advance reports whether the upcoming backup is due, and returns the next upcoming one. Any number of
// missed times results in one backup.
func Advance(text string, upcoming *v1.ComingBackup, now time.Time) (due bool, then *v1.ComingBackup) {
	next, err := Next(text, now)
	if err != nil {
		return false, nil
	}
	same := upcoming != nil && upcoming.Schedule == text
	if same && now.Before(upcoming.Due.Time) && !next.Before(upcoming.Due.Time) {
		return false, upcoming
	}
	return same && !now.Before(upcoming.Due.Time), &v1.ComingBackup{Schedule: text, Due: metav1.NewTime(next)}
}

// IdleSinceBackup reports whether a cluster is stopped and has no data that a scheduled backup lacks.
// A stopped cluster thus gets one scheduled backup, and no duplicates.
func IdleSinceBackup(c *v1.Cluster, backups []v1.Backup) bool {
	if !c.Status.Stopped {
		return false
	}
	var changed time.Time // when it stopped, or was last restored
	for _, op := range c.Status.Operations {
		if op.Finished != nil && op.Finished.After(changed) {
			changed = op.Finished.Time
		}
	}
	neverServed := c.Status.Replicas == 0
	return neverServed || slices.ContainsFunc(backups, func(b v1.Backup) bool {
		return b.Spec.Reason == v1.BackupSchedule && b.BelongsTo(c) && b.CreationTimestamp.After(changed)
	})
}

// Name returns the name of a cluster's backup at a given time.
func Name(cluster string, t time.Time) string { return cluster + t.UTC().Format("-20060102-150405") }

// LastName is the name of the backup that a cluster's deletion takes.
func LastName(c *v1.Cluster) string { return c.Name + "-last-" + c.Status.ID }

// NewestFirst returns a sorted copy.
func NewestFirst(backups []v1.Backup) []v1.Backup {
	return slices.SortedFunc(slices.Values(backups), func(a, b v1.Backup) int {
		return cmp.Or(b.Time().Compare(a.Time()), cmp.Compare(b.Name, a.Name))
	})
}

// Stored reports whether a backup can be restored.
func Stored(b *v1.Backup) bool {
	return b.DeletionTimestamp == nil && meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionReady)
}
