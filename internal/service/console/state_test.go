//go:build linux

package console

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func TestStateAndSteps(t *testing.T) {
	waits := func(c *v1.Cluster, reason v1.Reason) {
		c.Status.Conditions = conditions(condition.Done(v1.ConditionAccepted, "", ""),
			condition.Pending(v1.ConditionControlPlaneReady, reason, ""))
	}
	for want, change := range map[string]func(*v1.Cluster){
		"Ready []":                            func(*v1.Cluster) {},
		"Stopped []":                          func(c *v1.Cluster) { c.Spec.Stopped, c.Status.Stopped = true, true },
		"Creating [good busy idle idle idle]": func(c *v1.Cluster) { waits(c, "Starting") },
		"Not ready [good bad idle idle idle]": func(c *v1.Cluster) { waits(c, v1.ReasonAddonsFail) },
		"Not ready [good busy idle idle idle]": func(c *v1.Cluster) {
			waits(c, "Starting")
			c.Status.Endpoint, c.Status.Phase = "https://door", v1.PhaseReady
		},
		"Stalled [good good bad]": func(c *v1.Cluster) {
			c.Status.Operations = []v1.Operation{{Outcome: v1.OutcomeHalted, Passed: []string{"checks", "backup"}, Step: "control plane"}}
			c.Status.Conditions = conditions(condition.Stalled(v1.ConditionSettled, v1.ReasonHalted, ""))
		},
		"Deleting [good good busy idle idle idle idle]": func(c *v1.Cluster) {
			c.DeletionTimestamp = &metav1.Time{Time: time.Now()}
			c.Status.Deletion = &v1.Deletion{Step: v1.DeletionMachines, Message: "2 left"}
		},
	} {
		c := &v1.Cluster{Status: v1.ClusterStatus{Conditions: conditions()}}
		change(c)
		var tones []tone
		for _, step := range progressOf(c) {
			tones = append(tones, step.Tone)
		}
		if got := fmt.Sprint(stateOf(c).Label, " ", tones); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAdvice(t *testing.T) {
	for remedy, want := range map[string]string{
		"If Deployment web is meant: kubectl set selector service/web 'app=web'": "kubectl set selector service/web 'app=web'",
		"kubectl scale deployment/web --replicas=1":                              "kubectl scale deployment/web --replicas=1",
		"See: wetdock lb list, or ask the operator.":                             "",
	} {
		if got := adviceOf(remedy); got.Command != want || got.Text+got.Command != remedy {
			t.Errorf("%s: got %+v", remedy, got)
		}
	}
}
