// Package schedule decides when backups are made by themselves, and which of those are kept.
package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// UpgradesKept is how many of the backups from before its upgrades a cluster keeps.
const UpgradesKept = 3

// Next is the first time of a schedule after now.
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

// Advance says whether the coming backup is due, and which comes then. All the times that were missed count as one.
func Advance(text string, coming *v1.ComingBackup, now time.Time) (due bool, then *v1.ComingBackup) {
	next, err := Next(text, now)
	if err != nil {
		return false, nil
	}
	same := coming != nil && coming.Schedule == text
	if same && now.Before(coming.Due.Time) && !next.Before(coming.Due.Time) {
		return false, coming
	}
	return same && !now.Before(coming.Due.Time), &v1.ComingBackup{Schedule: text, Due: metav1.NewTime(next)}
}

// Name is that of a cluster's backup for a time.
func Name(cluster string, t time.Time) string { return cluster + t.UTC().Format("-20060102-150405") }

// Surplus picks, from one cluster's backups, those that are no longer wanted. Only a stored backup pushes out
// a stored one; a failure is kept until the next attempt. Those made by hand are kept for ever.
func Surplus(backups []v1.Backup, policy v1.BackupPolicy) (surplus []v1.Backup) {
	room := map[v1.BackupReason]int32{v1.BackupSchedule: cmp.Or(policy.Keep, v1.DefaultBackupsKept), v1.BackupUpgrade: UpgradesKept}
	later := map[v1.BackupReason]bool{}
	for _, b := range NewestFirst(backups) {
		reason := b.Spec.Reason
		if _, bounded := room[reason]; !bounded || b.DeletionTimestamp != nil {
			continue
		}
		if Stored(&b) {
			if room[reason]--; room[reason] < 0 {
				surplus = append(surplus, b)
			}
		} else if later[reason] && meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionStalled) {
			surplus = append(surplus, b)
		}
		later[reason] = true
	}
	return surplus
}

// NewestFirst returns a sorted copy.
func NewestFirst(backups []v1.Backup) []v1.Backup {
	return slices.SortedFunc(slices.Values(backups), func(a, b v1.Backup) int { return cmp.Or(b.Time().Compare(a.Time()), cmp.Compare(b.Name, a.Name)) })
}

// Stored tells whether a backup can be restored.
func Stored(b *v1.Backup) bool {
	return b.DeletionTimestamp == nil && meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionReady)
}
