package v1

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestCurrentPhase(t *testing.T) {
	cluster := func(was Phase, ready metav1.ConditionStatus, reason Reason, change ...func(*Cluster)) *Cluster {
		c := &Cluster{Status: ClusterStatus{
			Phase: was, Endpoint: "https://door", Conditions: []metav1.Condition{{Type: ConditionReady, Status: ready, Reason: string(reason)}},
		}}
		for _, apply := range change {
			apply(c)
		}
		return c
	}
	var (
		edited    = func(c *Cluster) { c.Generation++ }
		deleted   = func(c *Cluster) { c.DeletionTimestamp = new(metav1.Now()) }
		stopped   = func(c *Cluster) { c.Spec.Stopped, c.Status.Stopped = true, true }
		upgrading = func(c *Cluster) { c.Status.Operations = []Operation{{Type: OperationUpgrade, Outcome: OutcomeRunning}} }
		stalled   = func(c *Cluster) {
			c.Status.Conditions = append(c.Status.Conditions, metav1.Condition{Type: ConditionStalled, Status: metav1.ConditionTrue})
		}
	)
	const yes, no = metav1.ConditionTrue, metav1.ConditionFalse
	for name, c := range map[string]struct {
		cluster *Cluster
		want    Phase
	}{
		"not seen yet":                  {&Cluster{}, PhaseCreating},
		"new and starting":              {cluster(PhaseCreating, no, ReasonAPIServerStarting), PhaseCreating},
		"new, and its add-ons fail":     {cluster(PhaseCreating, no, ReasonAddonsFail), PhaseNotReady},
		"new, and its etcd is down":     {cluster(PhaseCreating, no, ReasonEtcdNotReady), PhaseNotReady},
		"new, with an unlisted reason":  {cluster(PhaseCreating, no, "Unschedulable"), PhaseNotReady},
		"ready":                         {cluster(PhaseCreating, yes, ReasonProven), PhaseReady},
		"starting again":                {cluster(PhaseReady, no, ReasonStarting), PhaseNotReady},
		"from a wetdock with no phases": {cluster("", no, ReasonStarting), PhaseNotReady},
		"ready with an older spec":      {cluster(PhaseReady, yes, ReasonProven, edited), PhaseNotReady},
		"stalled on an older spec":      {cluster(PhaseStalled, no, ReasonRefused, stalled, edited), PhaseNotReady},
		"unchecked":                     {cluster(PhaseReady, metav1.ConditionUnknown, "ServiceDown"), PhaseUnknown},
		"stopped":                       {cluster(PhaseStopping, no, ReasonStopped, stopped), PhaseStopped},
		"upgrading":                     {cluster(PhaseReady, no, "Upgrade", upgrading), PhaseUpgrading},
		"halted":                        {cluster(PhaseUpgrading, no, ReasonHalted, upgrading, stalled), PhaseStalled},
		"deleted":                       {cluster(PhaseReady, yes, ReasonProven, deleted), PhaseDeleting},
	} {
		if got := c.cluster.CurrentPhase(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
