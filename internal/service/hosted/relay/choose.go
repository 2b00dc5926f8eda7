//go:build linux

package relay

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire"
)

// failureCooldown is how long a pod that failed is tried last. Kubernetes reports the pods of a dead host as ready for much longer.
const failureCooldown = 5 * time.Second

// filterByMember returns the pods of the member that a TLS name asks for, or all pods if it names no member.
func filterByMember(pods []*corev1.Pod, name, planeID string) []*corev1.Pod {
	for member := range wire.MaxMembers {
		if strings.EqualFold(name, wire.MemberName(planeID, member)) {
			return slices.DeleteFunc(slices.Clone(pods), func(p *corev1.Pod) bool {
				return p.Labels[installation.MemberLabel] != strconv.Itoa(member)
			})
		}
	}
	return pods
}

func samePods(a, b []*corev1.Pod) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(p *corev1.Pod) bool {
		return !slices.ContainsFunc(b, func(q *corev1.Pod) bool { return p.UID == q.UID && p.Status.PodIP == q.Status.PodIP })
	})
}

// failures remembers which pods were recently unresponsive, unreachable or not ready.
type failures struct {
	mu    sync.Mutex
	until map[types.UID]time.Time
	swept time.Time
}

func (f *failures) add(pod *corev1.Pod, now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.until == nil {
		f.until = map[types.UID]time.Time{}
	}
	if now.Sub(f.swept) > failureCooldown {
		f.swept = now
		maps.DeleteFunc(f.until, func(_ types.UID, until time.Time) bool { return now.After(until) })
	}
	f.until[pod.UID] = now.Add(failureCooldown)
}

func (f *failures) remove(pod *corev1.Pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.until, pod.UID)
}

// order puts the pods that have not failed first and, among equals, the ready ones. Ties are broken at random.
func (f *failures) order(pods []*corev1.Pod, now time.Time) []*corev1.Pod {
	rand.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	f.mu.Lock()
	defer f.mu.Unlock()
	rank := func(pod *corev1.Pod) (n int) {
		if now.Before(f.until[pod.UID]) {
			n += 2
		}
		if !installation.IsReady(pod) {
			n++
		}
		return n
	}
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(rank(a), rank(b)) })
	return pods
}
