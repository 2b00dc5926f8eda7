package clusterops

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"go4.org/netipx"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/cli/output"
)

// weakenedSafeguards lists the protections that a change of spec removes. Each entry completes a sentence that starts with "this".
func weakenedSafeguards(old, next v1.ClusterSpec) (weakened []string) {
	if old.DeletionProtection && !next.DeletionProtection {
		weakened = append(weakened, "lifts the cluster's deletion protection")
	}
	switch was, now := old.Network.APISourceRanges, next.Network.APISourceRanges; {
	case len(was) == 0:
	case len(now) == 0:
		weakened = append(weakened, "opens the cluster's API to every source address")
	default:
		if added := rangesOutside(was, now); len(added) > 0 {
			weakened = append(weakened, "opens the cluster's API to "+strings.Join(added, ", "))
		}
	}
	if !old.Backups.Off() && next.Backups.Off() {
		weakened = append(weakened, "turns the cluster's automatic backups off")
	}
	if longestGap(next.Backups) > max(longestGap(old.Backups), dailyGap) && !old.Backups.Off() {
		weakened = append(weakened, "backs the cluster up less often than before, and less than daily")
	}
	if next.Backups.Kept() < old.Backups.Kept() {
		weakened = append(weakened, fmt.Sprintf("keeps only %s of the cluster, not %d",
			output.Count(next.Backups.Kept(), "scheduled backup"), old.Backups.Kept()))
	}
	if old.Network.Encrypted() && !next.Network.Encrypted() {
		weakened = append(weakened, "lets the cluster's pod traffic travel between hosts unencrypted")
	}
	return weakened
}

// dailyGap is the longest time between daily backups: a day on which the clocks go back.
const dailyGap = 25 * time.Hour

// longestGap returns the longest time between the backups of a schedule, over about a year.
// It returns 0 for the default schedule, and if backups are off.
func longestGap(policy v1.BackupPolicy) (longest time.Duration) {
	start := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC) // Any year will do. A fixed one makes the result stable.
	at, err := schedule.Next(policy.Schedule, start)
	for end := at.AddDate(1, 0, 0); err == nil && at.Before(end); {
		from := at
		at, err = schedule.Next(policy.Schedule, from)
		if err == nil {
			longest = max(longest, at.Sub(from))
			at = from.Add(max(at.Sub(from), time.Hour)) // Steps of at least an hour keep the loop short.
		}
	}
	return longest
}

// rangesOutside returns the ranges that contain an address outside the allowed ranges.
func rangesOutside(allowed, ranges []string) []string {
	var builder netipx.IPSetBuilder
	for _, text := range allowed {
		prefix, _ := netip.ParsePrefix(text) // The API has validated the ranges. An invalid one allows nothing.
		builder.AddPrefix(prefix)
	}
	set, _ := builder.IPSet()
	return slices.DeleteFunc(slices.Clone(ranges), func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && set.ContainsPrefix(prefix)
	})
}
