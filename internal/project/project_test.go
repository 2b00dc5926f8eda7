package project

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// cluster wants some local nodes, and has some accepted unless that is below zero.
func cluster(name string, wants, has int32) v1.Cluster {
	c := v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.ClusterSpec{Nodes: wants}}
	if has >= 0 {
		c.Status.Accepted = &v1.ClusterSpec{Nodes: has}
	}
	return c
}

func TestAdmit(t *testing.T) {
	leaving := cluster("leaving", 9, 9)
	leaving.DeletionTimestamp = &metav1.Time{}
	all := []v1.Cluster{cluster("a", 2, 2), cluster("b", 9, 1), cluster("refused", 9, -1), leaving}
	for name, c := range map[string]struct {
		quota   v1.Quota
		cluster v1.Cluster
		want    string
	}{
		"no quota":                    {v1.Quota{}, cluster("new", 9, -1), "<nil>"},
		"the last that fits":          {v1.Quota{Clusters: new(int32(3)), LocalNodes: new(int32(4))}, cluster("new", 1, -1), "<nil>"},
		"a cluster too many":          {v1.Quota{Clusters: new(int32(2))}, cluster("new", 0, -1), "quota of clusters, 2"},
		"a node too many":             {v1.Quota{LocalNodes: new(int32(4))}, cluster("a", 4, 2), "would have 5 local nodes"},
		"its own count once":          {v1.Quota{LocalNodes: new(int32(4))}, cluster("a", 3, 2), "<nil>"},
		"a lower quota takes nothing": {v1.Quota{Clusters: new(int32(0)), LocalNodes: new(int32(0))}, cluster("a", 2, 2), "<nil>"},
	} {
		if got := fmt.Sprint(Admit(&v1.Project{Spec: v1.ProjectSpec{Quota: c.quota}}, &c.cluster, all)); !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestOnlyGrantedPortsOfTheHostOpen(t *testing.T) {
	projects := []v1.Project{{Spec: v1.ProjectSpec{HostPorts: []int32{5000}}}, {}}
	projects[0].Name, projects[1].Name = "shop", v1.DefaultProject
	if !MayOpen(projects, "shop", 5000) || MayOpen(projects, "shop", 22) || !MayOpen(projects, v1.DefaultProject, 22) {
		t.Error("shop should have only port 5000, and default any")
	}
}

func TestPoolsTellNothingOfOtherProjects(t *testing.T) {
	pools := []v1.AddressPool{{
		ObjectMeta: metav1.ObjectMeta{Name: "shared", Annotations: map[string]string{"note": "rival"}},
		Spec:       v1.AddressPoolSpec{Projects: []string{"rival", "shop"}, Reserved: []v1.Reservation{{Project: "rival"}, {Project: "shop"}}},
		Status:     v1.AddressPoolStatus{Accepted: true, Used: 7, Released: []string{"rival's"}},
	}, {
		ObjectMeta: metav1.ObjectMeta{Name: "rivals"}, Spec: v1.AddressPoolSpec{Projects: []string{"rival"}}, Status: v1.AddressPoolStatus{Accepted: true},
	}}
	own := v1.LoadBalancer{Spec: v1.LoadBalancerSpec{Pool: "shared", Address: "192.0.2.1"}}
	shown := PoolsOf("shop", pools, []v1.LoadBalancer{own, own})
	text, err := json.Marshal(shown)
	if err != nil || strings.Contains(string(text), "rival") || len(shown) != 1 || shown[0].Status.Used != 1 || len(shown[0].Spec.Reserved) != 1 {
		t.Errorf("%s, %v", text, err)
	}
	// Left out, the list would become the API's default, which grants the pool to the project default.
	ungrant(&pools[1], "rival")
	if text, _ := json.Marshal(pools[1].DeepCopy().Spec); !strings.Contains(string(text), `"projects":[]`) {
		t.Errorf("a pool that has lost its last project is %s", text)
	}
}
