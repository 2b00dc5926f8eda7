package cpushare

import (
	"testing"
	"time"
)

func TestAccount(t *testing.T) {
	const tick = 250 * time.Millisecond
	var a Account
	// until returns how long a plane on a host with two CPUs must use the given number before Charge returns the given result.
	until := func(overdrawn bool, cpus float64) (span time.Duration) {
		for span = tick; span < time.Hour && a.Charge(time.Duration(cpus*float64(tick)), tick, 2) != overdrawn; span += tick {
		}
		return span
	}
	for _, c := range []struct {
		name      string
		cpus      float64
		overdrawn bool
		want      time.Duration
	}{
		{"its share is never too much", 0.5, true, time.Hour},
		{"resting saves up no more than the burst", 0, true, time.Hour},
		{"a flood", 2, true, 3500 * time.Millisecond},
		{"a flood stays behind", 1, false, time.Hour},
		{"starved after an hour of it", 0, false, 500 * time.Millisecond},
	} {
		if got := until(c.overdrawn, c.cpus); got != c.want {
			t.Errorf("%s: %v, want %v", c.name, got, c.want)
		}
	}
}
