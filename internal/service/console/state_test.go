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
	waits := func(c *v1.Cluster, reason string) {
		c.Status.Conditions = conditions(condition.Done(v1.ConditionAccepted, "", ""),
			condition.Pending(v1.ConditionControlPlaneReady, reason, ""))
		for i := range c.Status.Conditions {
			c.Status.Conditions[i].LastTransitionTime = metav1.Unix(1000, 0) // The API keeps whole seconds.
		}
	}
	for want, change := range map[string]func(*v1.Cluster){
		"Ready []":                            func(*v1.Cluster) {},
		"Stopped []":                          func(c *v1.Cluster) { c.Status.Stopped = true },
		"Creating [good busy idle idle idle]": func(c *v1.Cluster) { waits(c, "Starting") },
		"Not ready [good bad idle idle idle]": func(c *v1.Cluster) { waits(c, "ProgramFails") },
		"Not ready [good busy idle idle idle]": func(c *v1.Cluster) {
			waits(c, "Starting")
			c.Status.Conditions[0].LastTransitionTime = metav1.Unix(1, 0)
		},
		"Halted [good good bad]": func(c *v1.Cluster) {
			c.Status.Operations = []v1.Operation{{Outcome: v1.OutcomeHalted, Passed: []string{"checks", "backup"}, Step: "control plane"}}
		},
		"Deleting [good good busy idle idle idle idle]": func(c *v1.Cluster) {
			c.DeletionTimestamp = &metav1.Time{Time: time.Now()}
			c.Status.Conditions = conditions(condition.Pending(v1.ConditionReady, "Deleting", "removing the machines: 2 left"))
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
