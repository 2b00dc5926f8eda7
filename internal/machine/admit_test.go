package machine

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestAMachineIsReplacedABoundedNumberOfTimes(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	c := &v1.Cluster{Status: v1.ClusterStatus{Accepted: &v1.ClusterSpec{}}}
	m := &v1.Machine{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(start)}}
	for _, e := range []struct {
		what                     string
		admissionClockStart, now int
		generation               int64
		failed, ended            bool
	}{
		{what: "in time", now: 60},
		{what: "late, but the service was down", admissionClockStart: 50, now: 100},
		{what: "late", admissionClockStart: 50, now: 111, failed: true},
		{what: "the second attempt has its own time", now: 170},
		{what: "late again", now: 172, failed: true},
		{what: "and again", now: 233, failed: true, ended: true},
		{what: "there is no fourth", now: 9000, ended: true},
		{what: "unless the spec changes", now: 9001, generation: 1},
		{what: "which starts the count anew", now: 9062, generation: 1, failed: true},
	} {
		c.Status.AcceptedGeneration = e.generation
		var failed bool
		m.Status.Attempts, failed = nextAttempt(m, c, at(e.admissionClockStart), at(e.now))
		m.Status.ClusterGeneration = e.generation
		if failed != e.failed || givenUp(m.Status.Attempts) != e.ended {
			t.Fatalf("%s: failed %t, with %+v", e.what, failed, m.Status.Attempts)
		}
	}
	m.Status.AdmittedAt = new(metav1.NewTime(at(9063)))
	if attempts, failed := nextAttempt(m, c, start, at(99999)); attempts != nil || failed {
		t.Errorf("an admitted machine has %+v", attempts)
	}
}
