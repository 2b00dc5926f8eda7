package machine

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/kube/drain"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

var noon = time.Date(2026, 1, 1, 12, 3, 11, 5, time.UTC)

func TestJudgeNamesTheFirstCause(t *testing.T) {
	notReady := func(o *observation) { o.Node.Status.Conditions[0].Status = corev1.ConditionFalse }
	for _, c := range []struct {
		change func(*observation)
		want   string
	}{
		{func(*observation) {}, ""},
		{func(o *observation) { notReady(o); o.Cluster.Status.Accepted.Network.CNI = v1.CNINone }, ""},
		{func(o *observation) { o.Status.AdmittedAt, o.Problem = nil, "no disk" }, "Admitted: the agent has not enrolled yet: no disk"},
		{func(o *observation) { o.Tunnel, o.Node = nil, nil }, "TunnelConnected: waiting for the control plane"},
		{func(o *observation) { o.Tunnel = &gateway.Tunnel{} }, "TunnelConnected: the agent has not connected"},
		{func(o *observation) { o.Tunnel.Connected = false }, "TunnelConnected: not connected to the control plane since 2026-01-01 12:03:11 UTC"},
		{func(o *observation) { o.Node, o.NodeErr = nil, errors.New("denied") }, "NodeReady: denied"},
		{func(o *observation) { o.Node.Status.NodeInfo.KubeletVersion = "" }, "NodeReady: waiting for the kubelet"},
		{func(o *observation) { o.Cluster.Status.Images = []v1.Image{{SHA256: "a"}} }, ""},
		{func(o *observation) {
			o.Cluster.Status.Images, o.Node.Spec.Taints = []v1.Image{{SHA256: "a"}}, []corev1.Taint{imagesTaint}
			o.Status.Agent.ImageErrors = map[string]string{"a": "trying again: unexpected EOF"}
			o.Status.Agent.ImageRetries = []string{"a"}
		}, "NodeReady: importing the cluster's loaded images; trying again: unexpected EOF"},
		{func(o *observation) { o.Problem = "kube-proxy exits" }, "NodeReady: kube-proxy exits"},
		{func(o *observation) { o.Cluster.Status.AcceptedGeneration++ }, "NodeReady: the agent has not applied"},
		{func(o *observation) {
			o.Node.Status.Conditions = append(o.Node.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue})
		}, "NodeReady: its disk is nearly full"},
		{notReady, "NodeReady: its own warning"},
		{func(o *observation) { o.KubeletErr = errors.New("x509") }, "KubeletReachable: the kubelet does not answer (x509)"},
	} {
		o := observation{
			Status:  v1.MachineStatus{AdmittedAt: new(metav1.NewTime(noon))},
			Cluster: &v1.Cluster{Status: v1.ClusterStatus{Accepted: &v1.ClusterSpec{}}},
			Tunnel:  &gateway.Tunnel{Connected: true, Since: noon},
			Node: &corev1.Node{Status: corev1.NodeStatus{
				NodeInfo:   corev1.NodeSystemInfo{KubeletVersion: "v1.34.3"},
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Message: "its own warning"}},
			}},
		}
		c.change(&o)
		got := ""
		if faults := slices.DeleteFunc(conditionsOf(o), func(s condition.Step) bool { return s.Done }); len(faults) > 0 {
			got = faults[0].Type + ": " + faults[0].Message
		}
		if (got == "") != (c.want == "") || !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestTunnelStatusIgnoresJitter(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct{ old, now, later, want time.Duration }{
		{ms / 10, 2 * ms, 0, ms / 10},
		{50 * ms, 70 * ms, 0, 50 * ms},
		{50 * ms, 80 * ms, 0, 80 * ms},
		{50 * ms, 20 * ms, 0, 20 * ms},
		{0, ms, 0, ms},
		{50 * ms, 51 * ms, time.Minute, 51 * ms},
	} {
		old := tunnelStatus(nil, &gateway.Tunnel{Connected: true, Since: noon, RoundTrip: c.old}, noon)
		got := tunnelStatus(old, &gateway.Tunnel{Connected: true, Since: noon.Add(c.later), RoundTrip: c.now}, noon.Add(time.Minute))
		if soon := tunnelStatus(old, &gateway.Tunnel{Connected: true, Since: noon, RoundTrip: time.Hour}, noon.Add(time.Second)); c.old > 0 && soon != old {
			t.Errorf("written again after a second: %+v", soon)
		}
		if got.RoundTrip.Duration != c.want || !got.ConnectedSince.Time.Equal(noon.Add(c.later).Truncate(time.Second)) {
			t.Errorf("%+v: got %+v", c, got)
		}
		if tunnelStatus(old, nil, noon) != nil || tunnelStatus(old, &gateway.Tunnel{Since: noon}, noon) != nil {
			t.Error("a tunnel that is down is still shown")
		}
	}
}

func TestDressFollowsTheSpecAndKeepsTheUsersOwn(t *testing.T) {
	m := v1.MachineSpec{Cluster: "dev", NodeName: "n1", PodRange: "10.244.1.0/24", Architecture: "arm64"}
	key, value := rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"", "x"})
	taint := rapid.Custom(func(t *rapid.T) v1.Taint {
		effect := rapid.SampledFrom([]corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute})
		return v1.Taint{Key: key.Draw(t, "key"), Value: value.Draw(t, "value"), Effect: effect.Draw(t, "effect")}
	})
	rapid.Check(t, func(t *rapid.T) {
		node := desiredNode(&corev1.Node{}, m, &v1.ClusterSpec{}, noon)
		if node.Name != "n1" || node.Spec.PodCIDR != m.PodRange || node.Labels[corev1.LabelArchStable] != "arm64" {
			t.Fatalf("a new Node is %+v", node)
		}
		own := corev1.Taint{Key: "own", Effect: corev1.TaintEffectNoSchedule}
		node.Labels["own"], node.Spec.Taints = "kept", []corev1.Taint{own}
		others := node.Labels
		for range 3 {
			spec := &v1.ClusterSpec{
				NodeLabels: rapid.MapOfN(key, value, 0, 2).Draw(t, "labels"),
				NodeTaints: rapid.SliceOfNDistinct(taint, 0, 3, func(t v1.Taint) string { return t.Key + string(t.Effect) }).Draw(t, "taints"),
			}
			node = desiredNode(node, m, spec, noon)
			if !equality.Semantic.DeepEqual(node.Labels, merged(others, spec.NodeLabels)) {
				t.Fatalf("the labels are %v", node.Labels)
			}
			lacks := func(t v1.Taint) bool {
				return !slices.Contains(node.Spec.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
			}
			if len(node.Spec.Taints) != len(spec.NodeTaints)+1 || node.Spec.Taints[0] != own || slices.ContainsFunc(spec.NodeTaints, lacks) {
				t.Fatalf("the taints are %v", node.Spec.Taints)
			}
			if !equality.Semantic.DeepEqual(node, desiredNode(node, m, spec, noon.Add(time.Hour))) {
				t.Fatal("a settled Node would be written again")
			}
		}
	})
}

func TestDrainLeavesWhatCannotMove(t *testing.T) {
	for _, c := range []struct {
		owner string
		phase corev1.PodPhase
		want  bool
	}{
		{"ReplicaSet", corev1.PodRunning, true},
		{"Job", corev1.PodSucceeded, false},
		{"DaemonSet", corev1.PodRunning, false},
		{"Node", corev1.PodRunning, false},
	} {
		pod := &corev1.Pod{Status: corev1.PodStatus{Phase: c.phase}}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: c.owner, Controller: new(true)}}
		if (drain.Node{Removed: true}).Moves(pod) != c.want {
			t.Errorf("%+v: moves is %t", c, !c.want)
		}
	}
}
