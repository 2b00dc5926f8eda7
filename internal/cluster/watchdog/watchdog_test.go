package watchdog

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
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

func TestClustersMachinesAndLoadBalancersAreAllMarked(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	c, m, lb := &v1.Cluster{}, &v1.Machine{}, &v1.LoadBalancer{}
	all := map[client.Object]*[]metav1.Condition{c: &c.Status.Conditions, m: &m.Status.Conditions, lb: &lb.Status.Conditions}
	for o, conditions := range all {
		o.SetNamespace(v1.DefaultProject)
		o.SetName("dev")
		condition.Set(conditions, 1, "all is well")
	}
	api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(c, m, lb).WithStatusSubresource(c, m, lb).Build()
	if err := markAll(t.Context(), api, ServiceDown); err != nil {
		t.Fatal(err)
	}
	for o, conditions := range all {
		err := api.Get(t.Context(), client.ObjectKeyFromObject(o), o)
		if ready := meta.FindStatusCondition(*conditions, v1.ConditionReady); err != nil ||
			ready.Status != metav1.ConditionUnknown || v1.Reason(ready.Reason) != ServiceDown.Reason {
			t.Errorf("%T: Ready is %+v: %v", o, ready, err)
		}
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
		}{{true, time.Minute, false}, {false, StaleAfter - checkInterval, false}, {
			true, time.Minute, false,
		}, {false, StaleAfter + checkInterval, true}} {
			alive.Store(phase.alive)
			time.Sleep(phase.lasts) // This sleeps on synctest's fake clock.
			synctest.Wait()
			if marked.Load() != phase.marked {
				t.Fatalf("after %+v, marked is %t", phase, marked.Load())
			}
		}
	})
}
