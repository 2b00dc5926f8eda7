//go:build linux

package console

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func conditions(steps ...condition.Step) (all []metav1.Condition) {
	condition.Set(&all, 0, "", steps...)
	return all
}

// machine returns a Machine with every step done except the given one.
func machine(name string, undone condition.Step) (m v1.Machine) {
	var steps []condition.Step
	for _, kind := range []string{v1.ConditionAdmitted, v1.ConditionTunnelConnected, v1.ConditionNodeReady, v1.ConditionKubeletReachable} {
		steps = append(steps, condition.Done(kind, "", ""))
		if kind == undone.Type {
			steps[len(steps)-1] = undone
		}
	}
	m.Spec.NodeName, m.Status.Conditions = name, conditions(steps...)
	return m
}

// summarize returns each hop's tone, and each finding's code and remedy.
func summarize(w trafficPath) string {
	var words []string
	for _, h := range w.Hops {
		words = append(words, string(h.Tone))
	}
	for _, f := range w.Findings {
		words = append(words, "| "+string(f.Code), f.Remedy)
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func TestControlPath(t *testing.T) {
	serves, well := condition.Done(v1.ConditionControlPlaneReady, "", ""), machine("a", condition.Step{})
	cut := machine("b", condition.Pending(v1.ConditionTunnelConnected, "Disconnected", ""))
	unreached := condition.Pending(v1.ConditionTunnelReady, "Waiting", "1 of 2 kubelets reached; b: not connected; check that it is on")
	for name, c := range map[string]struct {
		steps    []condition.Step
		machines []v1.Machine
		findings []diagnose.Finding
		want     string
	}{
		"all is well": {[]condition.Step{serves}, []v1.Machine{well}, nil, "good good good"},
		"no nodes":    {[]condition.Step{serves}, nil, nil, "good idle idle"},
		"a node starts": {[]condition.Step{serves}, []v1.Machine{
			machine("a", condition.Pending(v1.ConditionNodeReady, "Starting", "")),
		}, nil, "good good busy"},
		"etcd fails": {
			[]condition.Step{condition.Pending(serves.Type, "ProgramFails", "etcd exits; see its log")},
			nil, nil, "bad idle idle | ClusterNotReady See its log",
		},
		"a tunnel is down, which only the service sees": {
			[]condition.Step{serves, unreached}, []v1.Machine{well, cut}, nil, "good bad warn | ClusterNotReady Check that it is on",
		},
		"a tunnel is down, and diagnosed": {
			[]condition.Step{serves, unreached}, []v1.Machine{well, cut},
			[]diagnose.Finding{{Code: diagnose.TunnelDown, Object: diagnose.Ref{Kind: "Node"}}, {Code: diagnose.CrashLoop}},
			"good bad warn | TunnelDown",
		},
	} {
		cluster := &v1.Cluster{Status: v1.ClusterStatus{Version: "1.34.3", Conditions: conditions(c.steps...)}}
		if got := summarize(controlPath(cluster, c.machines, c.findings)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestServicePaths(t *testing.T) {
	finding := func(code diagnose.Code, severity diagnose.Severity) []diagnose.Finding {
		return []diagnose.Finding{
			{Code: code, Severity: severity, Affects: []diagnose.Ref{{Kind: "Service", Namespace: "shop", Name: "web"}}},
		}
	}
	for name, c := range map[string]struct {
		change func(*v1.LoadBalancer, *clusterContents)
		want   string
	}{
		"all is well":      {func(*v1.LoadBalancer, *clusterContents) {}, "good good good good"},
		"pods are to come": {func(_ *v1.LoadBalancer, in *clusterContents) { clear(in.slices) }, "good good good busy"},
		"a wrong selector": {func(_ *v1.LoadBalancer, in *clusterContents) {
			in.findings = finding(diagnose.SelectorMatchesNothing, diagnose.Error)
		}, "good good good bad | SelectorMatchesNothing"},
		"a suspicion": {func(_ *v1.LoadBalancer, in *clusterContents) {
			in.findings = finding(diagnose.CrashLoop, diagnose.Warning)
		}, "good good good warn | CrashLoop"},
		"local traffic without pods is no fault of the nodes": {func(lb *v1.LoadBalancer, in *clusterContents) {
			lb.Spec.HealthCheckPort, lb.Status.Live.Backends, in.findings = 30000, nil, finding(diagnose.NoReplicas, diagnose.Error)
			clear(in.slices)
		}, "good good idle bad | NoReplicas"},
		"no node in rotation": {func(lb *v1.LoadBalancer, _ *clusterContents) { lb.Status.Live.Backends = nil }, "good good bad good"},
		"closed by the firewall": {
			func(lb *v1.LoadBalancer, _ *clusterContents) { lb.Status.Live.Access[0].Sources = nil }, "good warn good good",
		},
		"a full pool": {func(lb *v1.LoadBalancer, _ *clusterContents) {
			lb.Status = v1.LoadBalancerStatus{
				Conditions: conditions(condition.Stalled(v1.ConditionReady, "PoolFull", "it is full; see the pools")),
			}
		}, "bad idle idle good | LoadBalancerPending See the pools"},
		"a Service without a load balancer": {func(lb *v1.LoadBalancer, in *clusterContents) {
			lb.Spec.Service, in.findings = "shop/other", finding(diagnose.NothingListening, diagnose.Error)
		}, "good bad | NothingListening"},
	} {
		lb := v1.LoadBalancer{Spec: v1.LoadBalancerSpec{Service: "shop/web"}, Status: v1.LoadBalancerStatus{
			Conditions: conditions(),
			Live:       &v1.Live{Backends: []string{"a"}, Nodes: 1, Access: []v1.Access{{Sources: []string{"0.0.0.0/0"}}}},
		}}
		in := clusterContents{
			services: []*corev1.Service{{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}},
			slices: map[string][]*discoveryv1.EndpointSlice{
				"shop/web": {{Endpoints: []discoveryv1.Endpoint{{Addresses: []string{"10.244.0.2"}}}}},
			},
		}
		c.change(&lb, &in)
		if got := summarize(servicePaths([]v1.LoadBalancer{lb}, nil, in)[0]); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
