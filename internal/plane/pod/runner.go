//go:build linux

// Package pod runs control planes in a host cluster: each in a namespace of its own, with one pod for each member.
package pod

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
	"github.com/wetdock/wetdock/internal/wire"
)

// Config is what a Runner needs of the service.
type Config struct {
	installation.Options
	ServiceID string
	// Host configures access to the host cluster. Client reads without a cache, and Pods reads from one.
	Host   *rest.Config
	Client client.Client
	Pods   client.Reader
	Dial   installation.Dial
	// Identity authenticates the service to members.
	Identity *tls.Config
	// BinariesDir is the directory of a binaries.Store.
	BinariesDir string
	// Canary is an address that any pod reaches, unless a NetworkPolicy stops it.
	Canary netip.AddrPort
}

// Runner is the plane.Runner for a host cluster.
type Runner struct {
	Config

	planes    sync.Map // by plane id
	isolation isolationProbes
}

// planeState is what the Runner caches of one plane. All of it can be read again from the host cluster.
type planeState struct {
	*Runner
	id, namespace string
	// healthy lists the members that served when they were last observed.
	healthy atomic.Pointer[[]int]

	mu sync.Mutex // held while the plane is changed
	stored
	peers map[int]string
	// syncedAt is when the plane's objects were last compared with the host cluster's. Zero forces a new comparison.
	syncedAt time.Time
	// degradedSince is since when some member has not served. downSince is since when each member has been down.
	degradedSince time.Time
	downSince     map[int]time.Time
	// workloadsSynced is true if the workloads match the membership.
	workloadsSynced bool
	// classless marks the members whose claim had no StorageClass when it was last read.
	classless [wire.MaxMembers]bool
	diagnoses diagnoses
	// namespaceDeletedAt is when the namespace was first found to be deleted.
	namespaceDeletedAt time.Time
}

func (r *Runner) stateOf(id string) *planeState {
	s, ok := r.planes.Load(id)
	if !ok {
		s, _ = r.planes.LoadOrStore(id, &planeState{
			Runner: r, id: id, namespace: installation.PlaneNamespace(id), downSince: map[int]time.Time{},
		})
	}
	return s.(*planeState)
}

// lockPlane returns a plane's state, locked so that one change runs at a time.
func (r *Runner) lockPlane(id string) (s *planeState, release func()) {
	s = r.stateOf(id)
	s.mu.Lock()
	return s, s.mu.Unlock
}

// pods returns a plane's pods, by member.
func (r *Runner) pods(ctx context.Context, id string) (map[int]*corev1.Pod, error) {
	var list corev1.PodList
	err := r.Pods.List(ctx, &list, client.InNamespace(installation.PlaneNamespace(id)), client.UnsafeDisableDeepCopy)
	pods := map[int]*corev1.Pod{}
	for i := range list.Items {
		if m, err := strconv.Atoi(list.Items[i].Labels[installation.MemberLabel]); err == nil {
			pods[m] = &list.Items[i]
		}
	}
	return pods, err
}

func (r *Runner) memberClient(id string, pod *corev1.Pod) member.Client {
	return member.Client{PlaneID: id, TLS: r.Identity, Dial: func(ctx context.Context) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		return r.Dial(ctx, pod, installation.ControlPort)
	}}
}

func isRunning(pod *corev1.Pod) bool { return pod != nil && pod.Status.Phase == corev1.PodRunning }
