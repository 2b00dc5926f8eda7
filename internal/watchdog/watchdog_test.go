package watchdog

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/condition"
)

func TestWithdrawLeavesFactsAndFailures(t *testing.T) {
	c := &v1.Cluster{Status: v1.ClusterStatus{ReadyNodes: 1}}
	condition.Set(&c.Status.Conditions, 1, "", condition.Done(v1.ConditionAccepted, "Valid", ""),
		condition.Done(v1.ConditionControlPlaneReady, "Serving", ""), condition.Stalled(v1.ConditionNodesReady, "NotAdmitted", ""))
	if !withdraw(c, ServiceDown) || withdraw(c, ServiceDown) || !withdraw(c, ServiceStarting) || c.Status.ReadyNodes != 0 {
		t.Errorf("want one write for each cause, and no ready nodes: %+v", c.Status)
	}
	want := map[string]metav1.ConditionStatus{
		v1.ConditionAccepted: metav1.ConditionTrue, v1.ConditionControlPlaneReady: metav1.ConditionUnknown,
		v1.ConditionNodesReady: metav1.ConditionFalse, v1.ConditionReady: metav1.ConditionFalse, v1.ConditionStalled: metav1.ConditionTrue,
	}
	for _, got := range c.Status.Conditions {
		if got.Status != want[got.Type] {
			t.Errorf("%s is %s, want %q", got.Type, got.Status, want[got.Type])
		}
	}
	if plane := condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady); plane.Done || !plane.LastDone() {
		t.Errorf("the control plane's step is %+v", plane)
	}
}

func TestWatchMarksOnlyAfterSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var alive, marked atomic.Bool
		go Watch(t.Context(), func(context.Context) bool { return alive.Load() }, func(context.Context) error {
			marked.Store(true)
			return nil
		})
		for _, phase := range []struct {
			alive  bool
			lasts  time.Duration
			marked bool
		}{{true, time.Minute, false}, {false, Silence - checkEvery, false}, {true, time.Minute, false}, {false, Silence + checkEvery, true}} {
			alive.Store(phase.alive)
			time.Sleep(phase.lasts) // The clock is synctest's.
			if synctest.Wait(); marked.Load() != phase.marked {
				t.Fatalf("after %+v, marked is %t", phase, marked.Load())
			}
		}
	})
}
