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
	// recheck is how long a node's verdict stands.
	recheck = time.Minute
	// leaksToWarn spares a network plugin that is a moment late with a new pod.
	leaksToWarn = 2
)

// walls knows on which nodes a member has got past its NetworkPolicy.
type walls struct {
	mu    sync.Mutex
	nodes map[string]verdict
}

type verdict struct {
	at    time.Time
	leaks int // in a row
}

func (w *walls) warnings(pods map[int]*corev1.Pod) []string {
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
		", so this control plane is not walled off from its network; give it a network plugin that does"}
}

// Start has one member on each node try to reach the Canary, again and again until ctx ends.
func (r *Runner) Start(ctx context.Context) error {
	for pause.For(ctx, 3*time.Second) {
		var pods corev1.PodList
		if r.Pods.List(ctx, &pods, client.MatchingLabels(installation.Labels(installation.Member)), client.UnsafeDisableDeepCopy) != nil {
			continue
		}
		r.walls.mu.Lock()
		known := r.walls.nodes
		r.walls.mu.Unlock()
		next := map[string]verdict{}
		for i := range pods.Items {
			pod := &pods.Items[i]
			if _, done := next[pod.Spec.NodeName]; !done && installation.IsReady(pod) {
				next[pod.Spec.NodeName] = r.try(ctx, pod, known[pod.Spec.NodeName])
			}
		}
		r.walls.mu.Lock()
		r.walls.nodes = next
		r.walls.mu.Unlock()
	}
	return nil
}

func (r *Runner) try(ctx context.Context, pod *corev1.Pod, last verdict) verdict {
	if last.leaks == 0 && time.Since(last.at) < recheck {
		return last
	}
	ctx, cancel := context.WithTimeout(ctx, 2*answerTime)
	defer cancel()
	switch connected, err := r.member(pod.Labels[installation.PlaneLabel], pod).Probe(ctx, r.Canary); {
	case err != nil:
		return last
	case connected:
		return verdict{time.Now(), last.leaks + 1}
	}
	return verdict{at: time.Now()}
}
