package operation

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestKubeletsRestartOneAtATime(t *testing.T) {
	const rotation = 7
	machine := func(name string, told, done int64, connected bool) (m v1.Machine) {
		m.Name, m.Status.Rotation, m.Status.Agent.Rotation = name, told, done
		if connected {
			m.Status.Tunnel = &v1.Tunnel{}
			m.Status.Conditions = []metav1.Condition{{Type: v1.ConditionKubeletReachable, Status: metav1.ConditionTrue}}
		}
		return m
	}
	waiting, finished := machine("waiting", 3, 3, true), machine("finished", rotation, rotation, true)
	busy, away := machine("busy", rotation, 3, true), machine("away", rotation, 3, false)
	silent := machine("silent", rotation, rotation, true)
	silent.Status.Conditions = nil
	for _, c := range []struct {
		machines   []v1.Machine
		want       string
		restarting bool
	}{
		{nil, "", false},
		{[]v1.Machine{finished, away}, "", false},
		{[]v1.Machine{finished, waiting, away}, "waiting", false},
		{[]v1.Machine{waiting, busy}, "busy", true},
		{[]v1.Machine{busy, waiting}, "busy", true},
		{[]v1.Machine{waiting, silent}, "silent", true},
		{[]v1.Machine{machine("offline", 3, 3, false)}, "offline", false},
	} {
		got := ""
		m, restarting := nextKubelet(c.machines, rotation)
		if m != nil {
			got = m.Name
		}
		if got != c.want || restarting != c.restarting {
			t.Errorf("got %q, %t; want %q, %t", got, restarting, c.want, c.restarting)
		}
	}
}
