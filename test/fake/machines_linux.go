package fake

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// Machines reads "dev-1 n2:leaving". Those named dev-N are local. A colon is followed by a state, or by the condition that fails.
func Machines(text string) (machines []v1.Machine) {
	for word := range strings.FieldsSeq(text) {
		name, state, _ := strings.Cut(word, ":")
		m := v1.Machine{Spec: v1.MachineSpec{NodeName: name, Type: v1.MachineJoined}}
		m.Name = v1.MachineName("dev", name)
		if strings.HasPrefix(name, "dev-") && state != "joined" {
			m.Spec.Type = v1.MachineLocal
		}
		switch state {
		case "leaving":
			m.DeletionTimestamp = new(metav1.Now())
		case "stale":
			m.Status.ClusterGeneration = -1
		}
		var steps []condition.Step
		for _, kind := range []string{v1.ConditionAdmitted, v1.ConditionTunnelConnected, v1.ConditionNodeReady, v1.ConditionKubeletReachable} {
			steps = append(steps, condition.Step{Type: kind, Done: kind != state, Message: "why"})
		}
		condition.Set(&m.Status.Conditions, 1, "", steps...)
		machines = append(machines, m)
	}
	return machines
}
