package upgrade

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

const (
	defaultNotice = 24 * time.Hour
	// failureBackoff keeps a channel from retrying within the same window.
	failureBackoff = 12 * time.Hour
)

// Announce returns the status to publish for a channel's upgrade to target, and whether the upgrade may begin now.
func Announce(status *v1.ClusterStatus, policy v1.UpgradePolicy, window Window, target string, now time.Time) (_ *v1.ComingUpgrade, due bool) {
	coming := &v1.ComingUpgrade{Version: target, Announced: metav1.NewTime(now.Truncate(time.Second))}
	old := status.ComingUpgrade
	if old != nil && old.Version == target {
		coming.Announced, coming.Blocked = old.Announced, old.Blocked
	}
	if policy.Paused {
		return coming, false
	}
	earliest := coming.Announced.Add(defaultNotice)
	if policy.Notice != nil {
		earliest = coming.Announced.Add(policy.Notice.Duration)
	}
	if failed := LastFailure(status); failed != nil {
		earliest = latest(earliest, failed.Finished.Add(failureBackoff))
	}
	next := window.Next(latest(earliest, now))
	due = !next.After(now)
	coming.NotBefore = new(metav1.NewTime(next.Truncate(time.Second)))
	if due && old != nil && old.NotBefore != nil && !old.NotBefore.After(now) {
		coming.NotBefore = old.NotBefore // It would otherwise be rewritten every second.
	}
	return coming, due
}

// LastFailure returns the latest upgrade if that has failed.
func LastFailure(status *v1.ClusterStatus) *v1.Operation {
	i := slices.IndexFunc(status.Operations, func(op v1.Operation) bool { return op.Upgrade != nil })
	if i < 0 || status.Operations[i].Outcome != v1.OutcomeFailed {
		return nil
	}
	return &status.Operations[i]
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
