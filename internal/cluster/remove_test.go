package cluster

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestNoMachineIsAwaitedForLong(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		age           time.Duration
		started, want bool
	}{
		"just ordered":           {time.Second, false, true},
		"offline":                {3 * time.Second, false, false},
		"cleaning itself":        {20 * time.Second, true, true},
		"cut off while it did":   {31 * time.Second, true, false},
		"the clock was set back": {-time.Hour, true, false},
	} {
		r := v1.Removal{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(now.Add(-c.age))}, Status: v1.RemovalStatus{Started: c.started}}
		if got := awaited([]v1.Removal{r}, now) != nil; got != c.want {
			t.Errorf("%s: awaited is %t", name, got)
		}
	}
}
