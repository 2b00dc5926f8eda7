package pool

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume/loss"
	"github.com/wetdock/wetdock/test/fake"
)

// withVolumes gives each of the nodes one volume, which has the node's name.
func withVolumes(machines []v1.Machine, nodes string) volumesByMachine {
	held := volumesByMachine{}
	for i := range machines {
		m := &machines[i]
		m.Spec.ID = m.Spec.NodeName
		if slices.Contains(strings.Fields(nodes), m.Spec.NodeName) {
			held[m.Spec.ID] = loss.Volumes{{Name: m.Spec.NodeName}}
		}
	}
	return held
}

func givingUp(names string) *v1.Cluster {
	return &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "dev", Annotations: map[string]string{v1.GiveUpVolumesAnnotation: names}}}
}

func TestWhichMachinesComeAndGo(t *testing.T) {
	for _, c := range []struct {
		have, volumes, givenUp, awaited string
		want                            int
		add, surplus                    string
	}{
		{want: 2, add: "dev-1 dev-2"},
		{have: "dev-1 dev-2 n1", want: 2},
		{awaited: "dev-3", want: 1, add: "dev-3"},
		{have: "dev-3", awaited: "dev-1 dev-3", want: 3, add: "dev-1 dev-2"},
		{have: "dev-2", want: 3, add: "dev-1 dev-3"},
		{have: "dev-1:joined", want: 1, add: "dev-2"},
		{have: "dev-1:leaving dev-2", want: 2},
		{have: "dev-1 dev-2:leaving", want: 1},
		{have: "dev-1 dev-10 dev-9", want: 2, surplus: "dev-10"},
		{have: "dev-1 dev-2:leaving n1", want: 0, surplus: "dev-1"},
		{have: "dev-1 dev-2 dev-3", volumes: "dev-3", want: 1, surplus: "dev-1 dev-2"},
		{have: "dev-1 dev-2 dev-3", volumes: "dev-2 dev-3", want: 1, surplus: "dev-3 dev-1"},
		{have: "dev-1 dev-2 dev-3", volumes: "dev-1 dev-2 dev-3", givenUp: " DEV-1,", want: 2, surplus: "dev-1"},
		{have: "dev-1 dev-2", volumes: "dev-2", givenUp: "dev-2", want: 1, surplus: "dev-1"},
	} {
		machines := fake.Machines(c.have)
		add, surplus := decideScale(givingUp(c.givenUp), c.want, machines, withVolumes(machines, c.volumes), strings.Fields(c.awaited)...)
		if !slices.Equal(add, strings.Fields(c.add)) ||
			!slices.EqualFunc(surplus, strings.Fields(c.surplus), func(m v1.Machine, name string) bool { return m.Spec.NodeName == name }) {
			t.Errorf("%+v: adds %v and removes %v", c, add, surplus)
		}
	}
}

func TestConsentHoldsForOneChange(t *testing.T) {
	for name, c := range map[string]struct {
		have    string
		nodes   int32
		newSpec bool
		want    bool
	}{
		"given ahead of the change":         {"dev-1 dev-2", 2, false, true},
		"with the change":                   {"dev-1 dev-2", 1, true, true},
		"while the machine is removed":      {"dev-1 dev-2:leaving", 2, true, true},
		"the change was taken back":         {"dev-1 dev-2", 2, true, false},
		"the volume has gone with its node": {"dev-1", 1, false, false},
	} {
		cluster, machines := givingUp("dev-2"), fake.Machines(c.have)
		cluster.Spec.Nodes = c.nodes
		if c.newSpec {
			cluster.Generation++
		}
		if got := consentInUse(cluster, machines, withVolumes(machines, "dev-1 dev-2")); got != c.want {
			t.Errorf("%s: the consent stands: %t", name, got)
		}
	}
}
