package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// A Thursday, on a host that is not in UTC.
var now = time.Date(2026, 1, 1, 12, 0, 30, 0, time.UTC).In(time.FixedZone("", 5*3600))

func TestNext(t *testing.T) {
	for text, want := range map[string]string{
		"0 3 * * *": "01-02 03:00", " 0  3 * *\tSUN\r\n": "01-04 03:00",
		"@Daily": "01-02 00:00", "@every 6h": "01-01 18:00", "* * * * *": "01-01 12:01",
		"TZ=Europe/Berlin 0 3 * * *": "01-02 02:00", "CRON_TZ=Asia/Tokyo @daily": "01-01 15:00",
	} {
		if got, err := Next(text, now); err != nil || got.Format("01-02 15:04") != want {
			t.Errorf("%q: got %v, want %s: %v", text, got, want, err)
		}
	}
	for _, text := range []string{
		"", "nightly", "61 * * * *", "0 0 3 * * *", "0 0 30 2 *", "@every 5s",
		"@every -1h", "TZ=UTC", "TZ=Atlantis 0 3 * * *", "*/0 * * * *",
	} {
		if got, err := Next(text, now); err == nil || !strings.Contains(err.Error(), "write it like") {
			t.Errorf("%q: got %v: %v", text, got, err)
		}
	}
}

func TestAdvance(t *testing.T) {
	at := func(text string, d time.Duration) *v1.ComingBackup {
		return &v1.ComingBackup{Schedule: text, Due: metav1.NewTime(now.Add(d))}
	}
	const hourly = "@every 1h"
	for name, c := range map[string]struct {
		coming *v1.ComingBackup
		due    bool
		next   time.Duration
	}{
		"a new schedule":         {nil, false, time.Hour},
		"another schedule":       {at("@daily", -time.Minute), false, time.Hour},
		"not yet":                {at(hourly, time.Minute), false, time.Minute},
		"just now":               {at(hourly, 0), true, time.Hour},
		"missed for a week":      {at(hourly, -168*time.Hour), true, time.Hour},
		"the clock was set back": {at(hourly, 9000*time.Hour), false, time.Hour},
	} {
		if due, then := Advance(hourly, c.coming, now); due != c.due || then.Due.Sub(now) != c.next {
			t.Errorf("%s: %t, then %v", name, due, then)
		}
	}
	if due, then := Advance("", at(hourly, -time.Hour), now); due || then != nil {
		t.Errorf("with no schedule: %t, then %v", due, then)
	}
}

func TestDefaultSchedulesAreSpread(t *testing.T) {
	times := map[string]bool{}
	for i := range 100 {
		c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{
			CreationTimestamp: metav1.NewTime(now),
		}, Status: v1.ClusterStatus{ID: fmt.Sprint("cluster", i)}}
		policy := ForCluster(c, v1.BackupPolicy{})
		first, err := Next(policy.Schedule, now)
		second, _ := Next(policy.Schedule, first)
		if wait := first.Sub(now); err != nil || wait < 12*time.Hour ||
			wait > 24*time.Hour || second.Sub(first) != 24*time.Hour || policy.Keep != 7 {
			t.Errorf("%+v comes at %v and %v: %v", policy, first, second, err)
		}
		times[policy.Schedule] = true
	}
	if len(times) < 80 {
		t.Errorf("100 clusters that were created at once have only %d times", len(times))
	}
	policy := ForManagement("service", v1.BackupPolicy{})
	first, _ := Next(policy.Schedule, now)
	if second, err := Next(policy.Schedule, first); err != nil || second.Sub(first) != time.Hour || policy.Keep != 24 {
		t.Errorf("the management data has %+v: %v", policy, err)
	}
	if _, coming := Advance(ForCluster(&v1.Cluster{}, v1.BackupPolicy{Schedule: v1.BackupsOff}).Schedule, nil, now); coming != nil {
		t.Errorf("with the schedule off, a backup comes at %v", coming.Due)
	}
}
