package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// errorContains reports whether err contains want or, for an empty want, is nil.
func errorContains(err error, want string) bool {
	return (err == nil) == (want == "") && strings.Contains(fmt.Sprint(err), want)
}

func TestVersions(t *testing.T) {
	for want, c := range map[string]struct{ satisfied, downgrade bool }{
		"": {true, false}, "1.33": {true, false}, "v1.33.4": {true, false}, "1.33.10": {false, false}, "1.34": {false, false},
		"1.33.3": {false, true}, "1.32": {false, true}, "1.32.99": {false, true},
	} {
		if got := Satisfies("1.33.4", want); got != c.satisfied {
			t.Errorf("1.33.4 satisfies %q: %t", want, got)
		}
		if err := RefuseDowngrade("1.33.4", want); (err != nil) != c.downgrade {
			t.Errorf("from 1.33.4 to %q: %v", want, err)
		}
	}
	if !Satisfies("v1.34.3+k0s", "1.34.3") {
		t.Error("a kubelet's own suffix counts")
	}
	if got := Between("1.32.3", "1.35.0"); !slices.Equal(got, []string{"1.33", "1.34"}) {
		t.Errorf("between 1.32 and 1.35 lie %v", got)
	}
}

func TestResolve(t *testing.T) {
	for offered, want := range map[string]string{
		"1.32.3 1.33.4 1.33.10 1.34.3 1.35.0": "1.35.0 1.34.3 1.33.10",
		"1.34.3 1.33.4":                       "1.34.3 1.33.4 1.33.4",
		"":                                    "",
	} {
		var got []string
		for _, channel := range v1.Channels() {
			got = append(got, Resolve(channel, strings.Fields(offered)))
		}
		if strings.TrimSpace(strings.Join(got, " ")) != want {
			t.Errorf("with %q on offer the channels are %q, want %q", offered, got, want)
		}
	}
}

func TestSkew(t *testing.T) {
	absent := []v1.Machine{{Spec: v1.MachineSpec{NodeName: "far"}, Status: v1.MachineStatus{Version: "1.32.3"}}, {}}
	if ok, tooFar := Skew(absent, "1.35.9"), Skew(absent, "1.36.0"); ok != nil || !errorContains(tooFar, "far (1.32.3)") {
		t.Errorf("three minors behind: %v; four: %v", ok, tooFar)
	}
}

func TestRemovedAPIs(t *testing.T) {
	counted, err := CallsIn(strings.NewReader(`# TYPE apiserver_requested_deprecated_apis gauge
apiserver_requested_deprecated_apis{group="",removed_release="",resource="endpoints",subresource="",version="v1"} 1
apiserver_requested_deprecated_apis{group="a.k8s.io",removed_release="1.35",resource="things",subresource="",version="v1beta1"} 1
`))
	if err != nil {
		t.Fatal(err)
	}
	by := func(user string) Call { return Call{"a.k8s.io/v1beta1 things", "1.35", user, "helm"} }
	collector := by("system:serviceaccount:kube-system:generic-garbage-collector")
	for _, c := range []struct {
		target string
		logged []Call
		want   string
	}{
		{"1.34.9", nil, ""},
		{"1.35.0", nil, "a.k8s.io/v1beta1 things (gone in 1.35), by a caller that is not known"},
		{"1.36.0", []Call{by("ci"), collector, by("ci")}, "called by ci with helm. Move"},
		{"1.35.0", []Call{collector}, ""},
		{"1.35.0", []Call{by("generic-garbage-collector")}, "called by generic-garbage-collector"},
	} {
		if err := RemovedAPIs(slices.Concat(counted, c.logged), c.target); !errorContains(err, c.want) {
			t.Errorf("to %s with %v: got %v, want %q", c.target, c.logged, err, c.want)
		}
	}
}

func TestRegressions(t *testing.T) {
	baseline := Baseline([]Subject{{Name: "healthy"}, {Name: "unhealthy", Problem: "x"}, {Name: "old API", Problem: "x", Hidden: true}})
	unchanged := []Subject{{Name: "unhealthy", Problem: "x", Certain: true}, {Name: "new", Problem: "x"}, {Name: "old API", Problem: "x", Hidden: true}}
	if text, certain := Regressions(baseline, append(unchanged, Subject{Name: "healthy"})); text != "" || certain {
		t.Errorf("nothing has got worse, but: %q", text)
	}
	text, certain := Regressions(baseline, append(unchanged, Subject{Name: "healthy", Problem: "crashes", Certain: true}, Subject{Name: "API", Problem: "down", Hidden: true}))
	if text != "healthy: crashes; API: down" || !certain {
		t.Errorf("got %q, certain: %t", text, certain)
	}
}

func TestBudgets(t *testing.T) {
	pod := func(node, owner string) corev1.Pod {
		p := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: corev1.PodSpec{NodeName: node},
			Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		if owner != "" {
			p.OwnerReferences = []metav1.OwnerReference{{Kind: owner, Controller: new(true)}}
		}
		return p
	}
	budgets := func(allowed ...int32) (all []policyv1.PodDisruptionBudget) {
		for i, n := range allowed {
			all = append(all, policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("b", i)},
				Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}}, Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: n},
			})
		}
		return all
	}
	starting := pod("a", "ReplicaSet")
	starting.Status = corev1.PodStatus{Phase: corev1.PodPending}
	two := []corev1.Pod{pod("a", "ReplicaSet"), pod("a", "ReplicaSet")}
	for name, c := range map[string]struct {
		budgets []policyv1.PodDisruptionBudget
		pods    []corev1.Pod
		alone   bool
		want    string
	}{
		"no disruption":       {budgets(0), two, false, "shop/b0 allows no disruption"},
		"one after the other": {budgets(1), two, false, ""},
		"nowhere to go":       {budgets(1), two, true, "no other node"},
		"a pod that starts":   {budgets(0), []corev1.Pod{starting}, true, "allows no disruption"},
		"two budgets":         {budgets(1, 1), two, false, "shop/b0 and shop/b1 both cover"},
		"pods that stay":      {budgets(0), []corev1.Pod{pod("a", "DaemonSet"), pod("a", ""), pod("offline", "ReplicaSet")}, false, ""},
	} {
		if err := Budgets(c.budgets, c.pods, []string{"a"}, c.alone); !errorContains(err, c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
