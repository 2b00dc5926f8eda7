//go:build linux

package pod

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
)

const (
	// probeInterval is how long a passed probe of a node stays valid.
	probeInterval = time.Minute
	// leaksToWarn tolerates a network plugin that is a moment late with a new pod.
	leaksToWarn = 2
)

// isolationProbes tracks the nodes on which a member could connect despite its NetworkPolicy.
type isolationProbes struct {
	mu    sync.Mutex
	nodes map[string]probeResult
}

type probeResult struct {
	at    time.Time
	leaks int // in a row
}

func (w *isolationProbes) warnings(pods map[int]*corev1.Pod) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	open := map[string]bool{}
	for _, pod := range pods {
		if w.nodes[pod.Spec.NodeName].leaks >= leaksToWarn {
			open[pod.Spec.NodeName] = true
		}
	}
	if len(open) == 0 {
		return nil
	}
	return []string{"the host cluster does not enforce NetworkPolicy on " + strings.Join(slices.Sorted(maps.Keys(open)), ", ") +
		", so this control plane is not isolated from its network; give it a network plugin that does"}
}

// Start periodically makes one member on each node try to reach the Canary, until ctx is cancelled.
func (r *Runner) Start(ctx context.Context) error {
	for pause.For(ctx, 3*time.Second) {
		var pods corev1.PodList
		if r.Pods.List(ctx, &pods, client.MatchingLabels(installation.Labels(installation.Member)), client.UnsafeDisableDeepCopy) != nil {
			continue
		}
		r.isolation.mu.Lock()
		known := r.isolation.nodes
		r.isolation.mu.Unlock()
		next := map[string]probeResult{}
		for i := range pods.Items {
			pod := &pods.Items[i]
			if _, done := next[pod.Spec.NodeName]; !done && installation.IsReady(pod) {
				next[pod.Spec.NodeName] = r.probeIsolation(ctx, pod, known[pod.Spec.NodeName])
			}
		}
		r.isolation.mu.Lock()
		r.isolation.nodes = next
		r.isolation.mu.Unlock()
	}
	return nil
}

func (r *Runner) probeIsolation(ctx context.Context, pod *corev1.Pod, last probeResult) probeResult {
	if last.leaks == 0 && time.Since(last.at) < probeInterval {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, 2*reportTimeout)
	defer cancel()
	switch connected, err := r.memberClient(pod.Labels[installation.PlaneLabel], pod).Probe(ctx, r.Canary); {
	case err != nil:
		return last
	case connected:
		return probeResult{time.Now(), last.leaks + 1}
	}
	return probeResult{at: time.Now()}
}
