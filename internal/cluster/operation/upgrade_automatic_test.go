package operation

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestMachinesStable(t *testing.T) {
	now := time.Now()
	machine := func(connected metav1.ConditionStatus, age time.Duration) v1.Machine {
		tunnel := metav1.Condition{Type: v1.ConditionTunnelConnected, Status: connected, LastTransitionTime: metav1.NewTime(now.Add(-age))}
		return v1.Machine{Status: v1.MachineStatus{Conditions: []metav1.Condition{tunnel}}}
	}
	for name, c := range map[string]struct {
		machine v1.Machine
		want    bool
	}{
		"not looked at yet": {v1.Machine{}, false},
		"just connected":    {machine(metav1.ConditionTrue, time.Second), false},
		"online":            {machine(metav1.ConditionTrue, stableOnline), true},
		"may be starting":   {machine(metav1.ConditionFalse, stableOnline), false},
		"offline":           {machine(metav1.ConditionFalse, stableOffline), true},
	} {
		if got := machinesStable([]v1.Machine{c.machine}, now); got != c.want {
			t.Errorf("%s: machinesStable is %t", name, got)
		}
	}
}

func TestSoleWriter(t *testing.T) {
	now := time.Now()
	wrote := func(user, name string, code int) userapi.AuditEntry {
		return userapi.AuditEntry{Time: now.Add(-time.Second), User: user, Verb: "patch", Resource: "clusters", Name: name, Code: code}
	}
	entries := []userapi.AuditEntry{wrote("ada", "dev", 200), wrote(wire.ServiceUser, "dev", 200), wrote("bo", "other", 200), wrote("bo", "dev", 403)}
	if got := soleWriter(entries, "dev", now); got != "ada" {
		t.Errorf("it names %q, want ada", got)
	}
	if got := soleWriter(append(entries, wrote("bo", "dev", 200)), "dev", now); got != "" {
		t.Errorf("of two writers it names %q", got)
	}
}
