package backup

import (
	"testing"
	"time"
)

func TestARestoredRevisionIsPastAllEarlierOnes(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	first := 100 + RevisionBump(100, 5000, now)
	seen := first + 50_000
	for name, again := range map[string]int64{
		"etcd is lost":           100 + RevisionBump(100, 0, now.Add(time.Minute)),
		"the clock was set back": 100 + RevisionBump(100, seen, now.Add(-time.Hour)),
	} {
		if again <= seen || again >= 1<<53 {
			t.Errorf("%s: %d follows %d", name, again, seen)
		}
	}
}
