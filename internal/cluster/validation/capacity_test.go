package validation

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane/capacity"
)

func TestWhatAClusterDemandsOfTheHost(t *testing.T) {
	now, two := time.Now(), &v1.ClusterSpec{Nodes: 2}
	notReadyFor := func(d time.Duration) []metav1.Condition {
		return []metav1.Condition{{Type: v1.ConditionReady, Status: metav1.ConditionFalse, LastTransitionTime: metav1.NewTime(now.Add(-d))}}
	}
	withdrawn := notReadyFor(time.Second)
	withdrawn[0].Status = metav1.ConditionUnknown
	start := []v1.Operation{{Type: v1.OperationStart, Outcome: v1.OutcomeRunning}}
	none, whole := capacity.Demand{}, capacity.Demand{Planes: 1, Machines: 2}
	for name, c := range map[string]struct {
		spec             v1.ClusterSpec
		status           v1.ClusterStatus
		wanted, starting capacity.Demand
	}{
		"a new one":               {*two, v1.ClusterStatus{}, whole, none},
		"a new one with no nodes": {v1.ClusterSpec{}, v1.ClusterStatus{}, capacity.Demand{Planes: 1}, none},
		"just accepted":           {*two, v1.ClusterStatus{Accepted: two, Conditions: notReadyFor(time.Second)}, none, whole},
		"one node still starts": {
			*two, v1.ClusterStatus{Accepted: two, Conditions: notReadyFor(time.Second), ReadyReplicas: 1, ReadyNodes: 1}, none, capacity.Demand{Machines: 1},
		},
		"from a backup, and stopped":  {v1.ClusterSpec{Nodes: 2, Stopped: true, RestoreFrom: "b"}, v1.ClusterStatus{}, whole, none},
		"after the service's restart": {*two, v1.ClusterStatus{Accepted: two, Conditions: withdrawn}, none, none},
		"broken for long":             {*two, v1.ClusterStatus{Accepted: two, Conditions: notReadyFor(time.Hour)}, none, none},
		"scaled up":                   {v1.ClusterSpec{Nodes: 5}, v1.ClusterStatus{Accepted: two}, capacity.Demand{Machines: 3}, none},
		"scaled down":                 {v1.ClusterSpec{Nodes: 1}, v1.ClusterStatus{Accepted: two}, none, none},
		"stopped, and scaled":         {v1.ClusterSpec{Nodes: 5, Stopped: true}, v1.ClusterStatus{Accepted: two, Stopped: true}, none, none},
		"being started":               {*two, v1.ClusterStatus{Accepted: two, Conditions: notReadyFor(time.Hour), Operations: start}, none, whole},
	} {
		cluster := &v1.Cluster{Spec: c.spec, Status: c.status}
		if wanted, starting := demandOf(cluster), stillStarting(cluster, now); wanted != c.wanted || starting != c.starting {
			t.Errorf("%s: wants %+v, and starts %+v", name, wanted, starting)
		}
	}
}
