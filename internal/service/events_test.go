package service

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/event"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func TestOneNodesFlapWakesNoOtherMachine(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*v1.Cluster)
		wakes  bool
	}{
		"a node is not ready": {func(c *v1.Cluster) {
			c.Status.Phase, c.Status.ReadyNodes = v1.PhaseNotReady, 1
			condition.Set(&c.Status.Conditions, 1, "", condition.Pending(v1.ConditionNodesReady, v1.ReasonNotReady, "dev-2 is not ready"))
		}, false},
		"the control plane serves": {func(c *v1.Cluster) {
			condition.Set(&c.Status.Conditions, 1, "", condition.Done(v1.ConditionControlPlaneReady, v1.ReasonServing, ""))
		}, true},
		"a spec is accepted": {func(c *v1.Cluster) { c.Status.AcceptedGeneration++ }, true},
		"consent is given":   {func(c *v1.Cluster) { c.Annotations = map[string]string{v1.GiveUpVolumesAnnotation: "pvc-1"} }, true},
	} {
		before := &v1.Cluster{Status: v1.ClusterStatus{Phase: v1.PhaseReady, ReadyNodes: 2}}
		after := before.DeepCopy()
		after.ResourceVersion = "2"
		c.change(after)
		if wakes := moreThanHealthChanged.Update(event.UpdateEvent{ObjectOld: before, ObjectNew: after}); wakes != c.wakes {
			t.Errorf("%s: wakes the machines: %t", name, wakes)
		}
	}
}
