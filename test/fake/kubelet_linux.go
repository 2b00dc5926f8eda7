package fake

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// runKubelet holds the tunnel, reports the Node as Ready, and lets deleted pods end at once. It retries whatever fails.
func (a *Agent) runKubelet(ctx context.Context) {
	p := a.runner.Plane(a.identity.ClusterID)
	core := typedcorev1.NewForConfigOrDie(p.API.Config)
	p.setTunnel(a.identity.MachineID, true)
	defer p.setTunnel(a.identity.MachineID, false)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		config := a.Config()
		node, err := core.Nodes().Get(ctx, config.NodeName, metav1.GetOptions{})
		if err != nil {
			return
		}
		if version := "v" + config.Version; node.Status.NodeInfo.KubeletVersion != version {
			status := fmt.Appendf(nil, `{"status": {"nodeInfo": {"kubeletVersion": %q}, "conditions": [{"type": "Ready", "status": "True"}]}}`, version)
			_, _ = core.Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType, status, metav1.PatchOptions{}, "status")
		}
		pods, err := core.Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + node.Name})
		if err != nil {
			return
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp != nil {
				_ = core.Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
			}
		}
	}, 100*time.Millisecond)
}
