package upgrade

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// friday is noon on a Friday, in UTC.
var friday = time.Date(2027, 3, 26, 12, 0, 0, 0, time.UTC)

func window(t *testing.T, text string) Window {
	t.Helper()
	w, err := ParseWindow(text)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestWindowOpens(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "Sat 02:00",
		"00:00-24:00":                    "Fri 12:00",
		" sat, SUNDAY 2:30 - 4:00 utc\r": "Sat 02:30",
		"Thu 22:00-12:01":                "Fri 12:00",
		"Thu 22:00-12:00":                "Thu 22:00",
		"Sun-Tue 09:00–10:00":            "Sun 09:00",
		"Sat-Mon 09:00-10:00 Asia/Tokyo": "Sat 00:00",
		"Sun 04:00-05:00 Europe/Berlin":  "Sun 02:00", // The clocks go forward that night.
	} {
		if got := window(t, text).Next(friday).UTC().Format("Mon 15:04"); got != want {
			t.Errorf("%q opens at %s, want %s", text, got, want)
		}
	}
}

func TestBadWindow(t *testing.T) {
	for text, want := range map[string]string{
		"at night": "is not [DAYS]", "25:00-26:00": "25:00 is no time", "02:60-03:00": "02:60 is no time", "02:00-02:00": "never open",
		"S 02:00-03:00": `"S" is no day`, "Mon,,Tue 02:00-03:00": `"" is no day`, "02:00-03:00 Mars/Base": "no time zone", "02:00-03:00 Local": "no time zone",
	} {
		if _, err := ParseWindow(text); !errorContains(err, want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestNextIsTheFirstOpenMinute(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		day, from, length := time.Weekday(random.IntN(7)), random.IntN(minutesPerDay), 1+random.IntN(minutesPerDay-1)
		to := (from + length) % minutesPerDay
		text := fmt.Sprintf("%s %d:%02d-%d:%02d", day, from/60, from%60, to/60, to%60)
		open := func(at time.Time) bool {
			const week = 7 * minutesPerDay
			return (int(at.Weekday()-day)*minutesPerDay+at.Hour()*60+at.Minute()-from+2*week)%week < length
		}
		start := friday.Add(time.Duration(random.IntN(7*minutesPerDay)) * time.Minute)
		want := start
		for !open(want) {
			want = want.Add(time.Minute)
		}
		if got := window(t, text).Next(start); !got.Equal(want) {
			t.Fatalf("from %v, %q opens at %v, want %v", start, text, got, want)
		}
	}
}

func TestAnnounce(t *testing.T) {
	status, w := &v1.ClusterStatus{}, window(t, "")
	at := func(hours int, policy v1.UpgradePolicy, target, want string, wantDue bool) {
		t.Helper()
		coming, due := Announce(status, policy, w, target, friday.Add(time.Duration(hours)*time.Hour))
		got := "paused"
		status.ComingUpgrade = coming
		if coming.NotBefore != nil {
			got = coming.NotBefore.UTC().Format("Mon 15:04")
		}
		if got != want || due != wantDue {
			t.Errorf("after %d h: not before %s, due: %t; want %s, %t", hours, got, due, want, wantDue)
		}
	}
	var usual v1.UpgradePolicy
	at(0, usual, "1.34.3", "Sun 02:00", false)
	at(15, usual, "1.34.3", "Sun 02:00", false) // The window is open, and the notice has not run out.
	at(39, usual, "1.34.3", "Sun 02:00", true)
	at(39, v1.UpgradePolicy{Paused: true}, "1.34.3", "paused", false)
	at(43, usual, "1.34.3", "Mon 02:00", false)
	at(63, usual, "1.34.4", "Tue 03:00", false) // Another version gets its own notice.

	status.Operations = []v1.Operation{{Upgrade: &v1.Upgrade{}, Outcome: v1.OutcomeFailed, Finished: new(metav1.NewTime(friday.Add(87 * time.Hour)))}}
	at(88, usual, "1.34.4", "Wed 02:00", false)
}
