package operation

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func TestFollowRestoredCluster(t *testing.T) {
	serves, starts := condition.Done(v1.ConditionControlPlaneReady, "", ""), condition.Pending(v1.ConditionControlPlaneReady, "", "starting")
	off := condition.Pending(v1.ConditionNodesReady, "", "ann is off")
	for name, c := range map[string]struct {
		from    string
		after   time.Duration
		checks  []condition.Step
		to      string
		outcome v1.Outcome
		done    bool
	}{
		"all is healthy":               {restoreStart, 0, []condition.Step{serves}, restoreStart, v1.OutcomeRunning, true},
		"the plane starts":             {restoreStart, time.Minute, []condition.Step{starts, off}, restoreStart, v1.OutcomeRunning, false},
		"the plane never serves":       {restoreStart, time.Hour, []condition.Step{starts, off}, restoreStart, v1.OutcomeHalted, false},
		"the nodes get their own time": {restoreStart, time.Hour, []condition.Step{serves, off}, restoreNodes, v1.OutcomeRunning, false},
		"a machine stays off":          {restoreNodes, time.Hour, []condition.Step{serves, off}, restoreNodes, v1.OutcomeRunning, true},
	} {
		now := time.Now()
		op := &v1.Operation{Step: c.from, Outcome: v1.OutcomeRunning, StepStarted: metav1.NewTime(now.Add(-c.after))}
		if _, done := followRestoredCluster(op, c.checks, false, now); done != c.done || op.Step != c.to || op.Outcome != c.outcome {
			t.Errorf("%s: done is %t with %+v", name, done, op)
		}
	}
}

func TestRolledBackSpecAsksForNoUpgrade(t *testing.T) {
	then := &v1.ClusterSpec{Nodes: 1, FeatureGates: map[string]bool{"Old": true}}
	if got := rolledBackSpec(v1.ClusterSpec{Version: "1.34", Nodes: 3, FeatureGates: map[string]bool{"New": true}}, then, "1.33.4"); got.Version != "1.33.4" ||
		got.Nodes != 3 || got.FeatureGates["New"] || !got.FeatureGates["Old"] || got.Upgrades.Paused {
		t.Errorf("pinned: %+v", got)
	}
	if got := rolledBackSpec(v1.ClusterSpec{Channel: v1.ChannelRapid}, nil, "1.33.4"); got.Version != "" || !got.Upgrades.Paused {
		t.Errorf("on a channel: %+v", got)
	}
}

func TestAClusterWithNoDataIsNeverStartedEmpty(t *testing.T) {
	c := &v1.Cluster{}
	Recover(c, nil, time.Now())
	for _, kind := range []v1.OperationType{v1.OperationStop, v1.OperationStart, v1.OperationUpgrade, v1.OperationRotate, v1.OperationRestore} {
		if err := refuseIfBusy(c, kind); (err == nil) != (kind == v1.OperationRestore) {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
