package machine

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestMachinesRestartOneAtATime(t *testing.T) {
	now := time.Now()
	machine := func(name string, notReadyFor time.Duration) v1.Machine {
		m := v1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.MachineSpec{ID: name, NodeName: name, Type: v1.MachineLocal}}
		ready := metav1.Condition{Type: v1.ConditionReady, Status: metav1.ConditionTrue}
		if notReadyFor > 0 {
			ready.Status, ready.LastTransitionTime = metav1.ConditionFalse, metav1.NewTime(now.Add(-notReadyFor))
		}
		m.Status.Conditions = []metav1.Condition{ready}
		return m
	}
	joined, leaving := machine("a", time.Second), machine("a", time.Second)
	joined.Spec.Type, leaving.DeletionTimestamp = v1.MachineJoined, new(metav1.NewTime(now))
	for name, c := range map[string]struct {
		other    v1.Machine
		outdated []string
		waitsFor string
	}{
		"an earlier one that is outdated goes first": {machine("a", 0), []string{"a", "b"}, "a"},
		"a later one that is outdated does not":      {machine("c", 0), []string{"b", "c"}, ""},
		"one that has restarted must be back":        {machine("c", time.Second), []string{"b"}, "c"},
		"one that is back holds up nothing":          {machine("a", 0), []string{"b"}, ""},
		"nor does one that stays away":               {machine("a", restartTimeout), []string{"b"}, ""},
		"nor a joined one":                           {joined, []string{"b"}, ""},
		"nor one that is leaving":                    {leaving, []string{"a", "b"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			m := machine("b", 0)
			outdated := func(m *v1.Machine) bool { return slices.Contains(c.outdated, m.Name) }
			if got := restartsFirst(&m, []v1.Machine{c.other, m}, outdated, now); got != c.waitsFor {
				t.Errorf("it waits for %q, want %q", got, c.waitsFor)
			}
		})
	}
}
