package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/podstop"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

const (
	stopPodsTimeout        = sandbox.MaxPodGrace + 15*time.Second
	containerdStartTimeout = time.Minute
)

// machineIsStopping distinguishes a shutdown of the whole machine from a restart of the agent, which leaves the pods running.
func machineIsStopping(ctx context.Context) bool {
	return exists(sandbox.StoppingFile) || systemd.ShuttingDown(ctx)
}

// stopPods stops the pods gracefully, while the network, the tunnel and containerd still work.
func (a *agent) stopPods(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stopPodsTimeout)
	defer cancel()
	if len(a.programs.Status()) == 0 {
		return
	}
	slog.Info("the machine is shutting down; stopping its pods")
	a.programs.StopAndFreeze(ctx, "kubelet")
	if err := terminatePods(ctx, a.listPods); err != nil {
		slog.Warn("cannot stop the pods gracefully", "error", err)
	}
}

// StopPodsAtShutdown stops the pods that a stopped or crashed agent has left running, if the host is shutting down.
// containerd has exited with the agent, so this runs containerd again until the pods have stopped.
func StopPodsAtShutdown(ctx context.Context, dir state.Dir) error {
	if containers, _ := os.ReadDir(node.RuncRoot); len(containers) == 0 || !systemd.ShuttingDown(ctx) {
		return nil
	}
	lock, err := pidlock.Acquire(dir.Lock())
	if err != nil {
		return fmt.Errorf("take over from the agent: %w", err)
	}
	defer lock.Close()
	programs := supervise.New(dir.Logs(), nil)
	programs.Set([]supervise.Program{node.LastContainerd(dir)})
	ctx, cancel := context.WithTimeout(ctx, sandbox.MachineGrace)
	defer cancel()
	var group errgroup.Group
	group.Go(func() error { return programs.Run(ctx) })

	noSpecs := func(context.Context) ([]corev1.Pod, error) {
		return nil, errors.New("only a running agent reaches the cluster")
	}
	// containerd refuses calls until it has found its containers again.
	err = poll.Until(ctx, 100*time.Millisecond, containerdStartTimeout, func() error { return terminatePods(ctx, noSpecs) })
	cancel()
	return errors.Join(err, group.Wait())
}

func terminatePods(ctx context.Context, specs func(context.Context) ([]corev1.Pod, error)) error {
	return podstop.All(ctx, podstop.Options{
		Socket: node.Socket, MaxGrace: sandbox.MaxPodGrace, Specs: specs,
		// Other pods may need DNS until they exit, and the add-ons hold no data.
		Skip: func(namespace string, labels map[string]string) bool {
			return namespace == metav1.NamespaceSystem && labels[v1.ManagedByLabel] == v1.Manager
		},
	})
}

// listPods lists the node's pods as the kubelet. It gives up soon, since the control plane may be unreachable.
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
	req, err := rpc.NewRequest(ctx, config.Host, "GET /api/v1/pods", nil)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = url.Values{"fieldSelector": {"spec.nodeName=" + a.config.Load().NodeName}}.Encode()
	var list corev1.PodList
	err = rpc.Call(client, req, &list)
	return list.Items, err
}
