package schedule

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/condition"
)

// A Thursday, on a host that is not in UTC.
var now = time.Date(2026, 1, 1, 12, 0, 30, 0, time.UTC).In(time.FixedZone("", 5*3600))

func TestNext(t *testing.T) {
	for text, want := range map[string]string{
		"0 3 * * *": "01-02 03:00", " 0  3 * *\tSUN\r\n": "01-04 03:00", "@Daily": "01-02 00:00", "@every 6h": "01-01 18:00", "* * * * *": "01-01 12:01",
		"TZ=Europe/Berlin 0 3 * * *": "01-02 02:00", "CRON_TZ=Asia/Tokyo @daily": "01-01 15:00",
	} {
		if got, err := Next(text, now); err != nil || got.Format("01-02 15:04") != want {
			t.Errorf("%q: got %v, want %s: %v", text, got, want, err)
		}
	}
	for _, text := range []string{"", "nightly", "61 * * * *", "0 0 3 * * *", "0 0 30 2 *", "@every 5s", "@every -1h", "TZ=UTC", "TZ=Atlantis 0 3 * * *", "*/0 * * * *"} {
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

func TestSurplus(t *testing.T) {
	// Newest first. The letter is the reason; ! has failed, and ? is under way.
	for history, want := range map[string]string{
		"s1 s2 s3 s4":         "s3 s4",
		"s1! s2! s3 s4":       "s2!",
		"s1? s2! s3 s4":       "s2!",
		"s1 s2? s3":           "",
		"m1 m2 m3! m4 s1 m5":  "",
		"u1 s1 u2 u3 s2 u4":   "u4",
		"u1! s1 u2 u3 u4 u5!": "u5!",
	} {
		var all []v1.Backup
		for i, name := range strings.Fields(history) {
			b := v1.Backup{Spec: v1.BackupSpec{Reason: map[byte]v1.BackupReason{'m': v1.BackupManual, 's': v1.BackupSchedule, 'u': v1.BackupUpgrade}[name[0]]}}
			b.Name, b.CreationTimestamp = name, metav1.NewTime(now.Add(-time.Duration(i)*time.Hour))
			condition.Set(&b.Status.Conditions, 1, "", condition.Step{Type: v1.ConditionReady, Done: len(name) == 2, Stalled: strings.HasSuffix(name, "!")})
			all = slices.Insert(all, 0, b)
		}
		var got []string
		for _, b := range Surplus(all, v1.BackupPolicy{Keep: 2}) {
			got = append(got, b.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", history, got, want)
		}
	}
}
