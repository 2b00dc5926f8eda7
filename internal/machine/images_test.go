package machine

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

func TestANodeThatMissedALoadIsTaintedUntilItCatchesUp(t *testing.T) {
	var (
		imported   = v1.AgentReport{Images: []string{"a"}}
		cutOff     = v1.AgentReport{ImageErrors: map[string]string{"a": "trying again: unexpected EOF"}, ImageRetries: []string{"a"}}
		hopeless   = v1.AgentReport{ImageErrors: map[string]string{"a": "its file is missing from the store"}}
		up, down   = &gateway.Tunnel{Connected: true}, &gateway.Tunnel{}
		own        = corev1.Taint{Key: "own", Effect: corev1.TaintEffectNoSchedule}
		open, shut = []corev1.Taint{own}, []corev1.Taint{own, imagesTaint}
	)
	for name, c := range map[string]struct {
		kubelet      string
		tunnel       *gateway.Tunnel
		report       v1.AgentReport
		before, want []corev1.Taint
	}{
		"new":                           {"", up, v1.AgentReport{}, open, shut},
		"connected during a load":       {"v1.34.3", up, v1.AgentReport{}, open, open},
		"the gateway cannot be asked":   {"v1.34.3", nil, v1.AgentReport{}, open, open},
		"offline during a load":         {"v1.34.3", down, v1.AgentReport{}, open, shut},
		"still offline":                 {"v1.34.3", down, v1.AgentReport{}, shut, shut},
		"offline with every image":      {"v1.34.3", down, imported, open, open},
		"back, and importing":           {"v1.34.3", up, v1.AgentReport{}, shut, shut},
		"its download broke off":        {"v1.34.3", up, cutOff, shut, shut},
		"caught up":                     {"v1.34.3", up, imported, shut, open},
		"the archive can never be used": {"v1.34.3", up, hopeless, shut, open},
	} {
		node := &corev1.Node{Spec: corev1.NodeSpec{Taints: slices.Clone(c.before)}}
		node.Status.NodeInfo.KubeletVersion = c.kubelet
		taintForImages(node, observation{
			Cluster: &v1.Cluster{Status: v1.ClusterStatus{Images: []v1.Image{{SHA256: "a"}}}},
			Status:  v1.MachineStatus{Agent: c.report}, Tunnel: c.tunnel,
		})
		if !slices.Equal(node.Spec.Taints, c.want) {
			t.Errorf("%s: the taints are %v, want %v", name, node.Spec.Taints, c.want)
		}
	}
}
