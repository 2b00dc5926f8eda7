package health

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/test/fake"
)

func TestExpectedJoinedNodes(t *testing.T) {
	c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "dev"}, Status: v1.ClusterStatus{Accepted: &v1.ClusterSpec{JoinedNodes: 2}}}
	for have, want := range map[string]string{
		"":                    "0 of 2 nodes admitted; 2 more must join: make a token with wetdock node token dev",
		"n1":                  "1 of 2 nodes admitted; 1 more must join: make a token with wetdock node token dev",
		"dev-1 n1":            "1 of 2 nodes are to go; 1 more must join: make a token with wetdock node token dev",
		"n1 n2":               "",
		"n1 n2 n3":            "",
		"n1 n2 n3:NodeReady":  "2 of 3 nodes ready; n3: why",
		"dev-1:leaving n1 n2": "1 of 3 nodes are to go; dev-1: leaving",
	} {
		if nodes, tunnel := OfMachines(c, fake.Machines(have)); nodes.Done != (want == "") || want != "" && nodes.Message != want || want == "" && !tunnel.Done {
			t.Errorf("%q: %+v and %+v", have, nodes, tunnel)
		}
	}
}

func TestJudgeMachines(t *testing.T) {
	show := func(s condition.Step) string {
		if s.Done {
			return "done"
		}
		return s.Message
	}
	for _, c := range []struct {
		have          string
		want          int32
		nodes, tunnel string
	}{
		{"", 0, "done", "done"},
		{"dev-1 n1", 1, "done", "done"},
		{"n1", 1, "1 of 2 nodes admitted", "1 of 2 kubelets reached"},
		{"dev-1 dev-2", 1, "1 of 2 nodes are to go", "1 of 2 nodes are to go"},
		{"dev-1:leaving", 0, "1 of 1 nodes are to go; dev-1: leaving", "1 of 1 nodes are to go; dev-1: leaving"},
		{"dev-1:NodeReady dev-2:Admitted", 2, "1 of 2 nodes admitted; dev-2: why", "done"},
		{"dev-1 n1:NodeReady", 1, "1 of 2 nodes ready; n1: why", "done"},
		{"dev-1:stale", 1, "0 of 1 nodes ready; dev-1: applying the new spec", "done"},
		{"n1:TunnelConnected n2:KubeletReachable", 0, "done", "0 of 2 kubelets reached; n1: why"},
	} {
		nodes, tunnel := OfMachines(&v1.Cluster{Status: v1.ClusterStatus{Accepted: &v1.ClusterSpec{Nodes: c.want}}}, fake.Machines(c.have))
		if show(nodes) != c.nodes || show(tunnel) != c.tunnel {
			t.Errorf("%q with %d wanted: %q and %q", c.have, c.want, show(nodes), show(tunnel))
		}
	}
}
