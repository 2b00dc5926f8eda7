package project

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// cluster returns a Cluster that asks for wants local nodes, of which has are accepted. If has is negative, it was never accepted.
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

func TestOnlyANewProjectGetsTheDefaultQuota(t *testing.T) {
	const defaults = `{"clusters":5,"backupSpace":"20Gi","imageSpace":"10Gi","etcdSize":"2Gi"}`
	for name, c := range map[string]struct{ project, want string }{
		"a new one": {`{"metadata": {"name": "shop"}, "status": {"observedGeneration": -1}}`, defaults},
		"a new one with a zero": {
			`{"metadata": {"name": "shop"}, "spec": {"quota": {"clusters": 0}}}`, strings.Replace(defaults, "5", "0", 1),
		},
		"default":                   {`{"metadata": {"name": "default"}}`, "{}"},
		"an older or moved one":     {`{"metadata": {"name": "shop", "finalizers": ["` + v1.Finalizer + `"]}}`, "{}"},
		"one after kubectl replace": {`{"metadata": {"name": "shop"}, "status": {"observedGeneration": 2}}`, "{}"},
	} {
		var p v1.Project
		if err := json.Unmarshal([]byte(c.project), &p); err != nil {
			t.Fatal(err)
		}
		applyDefaultQuota(&p)
		if got, _ := json.Marshal(p.Spec.Quota); string(got) != c.want {
			t.Errorf("%s has the quota %s, want %s", name, got, c.want)
		}
	}
}

func TestEtcdStaysWithinTheProjectsSize(t *testing.T) {
	size := func(text string) *resource.Quantity {
		if text == "" {
			return nil
		}
		return new(resource.MustParse(text))
	}
	for name, c := range map[string]struct{ allowed, has, wants, refusal string }{
		"the default fits the default":  {"2Gi", "", "", "<nil>"},
		"a larger one":                  {"2Gi", "", "8Gi", "8Gi is more than the 2Gi"},
		"the default over a lower size": {"1Gi", "", "", "2Gi is more than the 1Gi"},
		"no limit":                      {"", "", "8Gi", "<nil>"},
		"it keeps what it has":          {"1Gi", "4Gi", "4Gi", "<nil>"},
		"it cannot grow":                {"1Gi", "4Gi", "5Gi", "--etcd-size"},
	} {
		web := cluster("web", 0, -1)
		web.Spec.Etcd.Quota = size(c.wants)
		if c.has != "" {
			web.Status.Accepted = &v1.ClusterSpec{Etcd: v1.Etcd{Quota: size(c.has)}}
		}
		p := &v1.Project{Spec: v1.ProjectSpec{Quota: v1.Quota{EtcdSize: size(c.allowed)}}}
		if got := fmt.Sprint(Admit(p, &web, nil)); !strings.Contains(got, c.refusal) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestImageSpaceCountsAllClusters(t *testing.T) {
	archives := func(sizes ...int64) (all []v1.Image) {
		for _, size := range sizes {
			all = append(all, v1.Image{Size: size})
		}
		return all
	}
	own := archives(30)
	clusters := []v1.Cluster{{Status: v1.ClusterStatus{Images: own}}, {Status: v1.ClusterStatus{Images: archives(20, 40)}}}
	for name, c := range map[string]struct {
		quota, uploadLimit int64
		after, imported    []v1.Image
		allowed            bool
	}{
		"the last that fits":                 {100, 40, archives(30, 10), archives(30, 10), true},
		"one byte too many":                  {100, 40, archives(30, 11), archives(30, 11), false},
		"a larger one in place of another":   {100, 40, archives(30, 40), archives(40), true},
		"over the quota, the same one again": {50, 30, archives(30), archives(30), true},
		"over the quota, one more for a bit": {80, 30, archives(30, 10), archives(10), false},
	} {
		p := &v1.Project{Spec: v1.ProjectSpec{Quota: v1.Quota{ImageSpace: resource.NewQuantity(c.quota, resource.DecimalSI)}}}
		space := ImageSpaceOf(p, clusters)
		if limit, allowed := space.UploadLimit(own), space.Allows(own, c.after, c.imported); limit != c.uploadLimit ||
			allowed != c.allowed {
			t.Errorf("%s: uploads of up to %d bytes, allowed %t", name, limit, allowed)
		}
	}
}

func TestOnlyGrantedPortsOfTheHostOpen(t *testing.T) {
	projects := []v1.Project{{Spec: v1.ProjectSpec{HostPorts: []int32{5000}}}, {}}
	projects[0].Name, projects[1].Name = "shop", v1.DefaultProject
	if !MayReachHostPort(projects, "shop", 5000) || MayReachHostPort(projects, "shop", 22) || !MayReachHostPort(projects, v1.DefaultProject, 22) {
		t.Error("shop should have only port 5000, and default any")
	}
}

func TestPoolsTellNothingOfOtherProjects(t *testing.T) {
	pools := []v1.AddressPool{{
		ObjectMeta: metav1.ObjectMeta{Name: "shared", Annotations: map[string]string{"note": "rival"}},
		Spec: v1.AddressPoolSpec{
			Projects: []string{"rival", "shop"}, Reserved: []v1.Reservation{{Project: "rival"}, {Project: "shop"}},
		},
		Status: v1.AddressPoolStatus{Accepted: true, Used: 7, Released: []string{"rival's"}},
	}, {
		ObjectMeta: metav1.ObjectMeta{Name: "rivals"}, Spec: v1.AddressPoolSpec{Projects: []string{"rival"}},
		Status: v1.AddressPoolStatus{Accepted: true},
	}}
	own := v1.LoadBalancer{Spec: v1.LoadBalancerSpec{Pool: "shared", Address: "192.0.2.1"}}
	shown := PoolsOf("shop", pools, []v1.LoadBalancer{own, own})
	text, err := json.Marshal(shown)
	if err != nil || strings.Contains(string(text), "rival") || len(shown) != 1 ||
		shown[0].Status.Used != 1 || len(shown[0].Spec.Reserved) != 1 {
		t.Errorf("%s, %v", text, err)
	}
	// An omitted list would get the API's default, which grants the pool to the default project.
	removeFromPool(&pools[1], "rival")
	if text, _ := json.Marshal(pools[1].DeepCopy().Spec); !strings.Contains(string(text), `"projects":[]`) {
		t.Errorf("a pool that has lost its last project is %s", text)
	}
}
