package agent

import (
	"context"
	"log/slog"
	"net/url"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/podstop"
	"github.com/wetdock/wetdock/internal/sandbox"
	"github.com/wetdock/wetdock/internal/systemd"
	"github.com/wetdock/wetdock/internal/wire"
)

// machineStops tells the end of the whole machine from a restart of the agent, which leaves the pods running.
func machineStops(ctx context.Context) bool {
	return exists(sandbox.StoppingFile) || systemd.ShuttingDown(ctx)
}

// stopPods ends the pods gracefully, while the network, the tunnel and containerd still work.
func (a *agent) stopPods(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, sandbox.MaxPodGrace+15*time.Second)
	defer cancel()
	if len(a.programs.Status()) == 0 {
		return
	}
	slog.Info("the machine stops; ending its pods")
	a.programs.Retire(ctx, "kubelet")
	err := podstop.All(ctx, podstop.Options{
		Socket: node.Socket, MaxGrace: sandbox.MaxPodGrace, Specs: a.listPods,
		// Other pods may need DNS to their end, and the add-ons hold no data.
		Spare: func(namespace string, labels map[string]string) bool {
			return namespace == metav1.NamespaceSystem && labels[v1.ManagedByLabel] == v1.Manager
		},
	})
	if err != nil {
		slog.Warn("cannot end the pods gracefully", "error", err)
	}
}

// listPods asks as the kubelet, and gives up soon: the control plane may be away.
func (a *agent) listPods(ctx context.Context) ([]corev1.Pod, error) {
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(node.FilesDir(a.dir), "kubelet.kubeconfig"))
	if err != nil {
		return nil, err
	}
	config.Timeout = 2 * time.Second
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	req, err := wire.NewRequest(ctx, config.Host, "GET /api/v1/pods", nil)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = url.Values{"fieldSelector": {"spec.nodeName=" + a.config.Load().NodeName}}.Encode()
	var list corev1.PodList
	err = wire.Call(client, req, &list)
	return list.Items, err
}
