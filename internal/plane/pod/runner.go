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
	// Host leads to the host cluster. Client reads past any cache, and Pods from one.
	Host   *rest.Config
	Client client.Client
	Pods   client.Reader
	Dial   installation.Dial
	// Identity is how members know the service.
	Identity *tls.Config
	// Programs is the folder of a binaries.Store.
	Programs string
	// Canary is an address that any pod reaches, unless a NetworkPolicy stops it.
	Canary netip.AddrPort
}

// Runner is the plane.Runner for a host cluster.
type Runner struct {
	Config

	sites sync.Map // by plane id
	walls walls
}

// site is what the Runner remembers of one plane. All of it can be read again from the host cluster.
type site struct {
	*Runner
	id, namespace string
	// well lists the members that served when they were last seen.
	well atomic.Pointer[[]int]

	mu sync.Mutex // held while the plane is changed
	stored
	peers map[int]string
	// refreshed is when the plane's objects were last compared with the host cluster's. Zero has that done at once.
	refreshed time.Time
	// unwell is since when some member has not served, and ailing since when each has been beyond help.
	unwell time.Time
	ailing map[int]time.Time
	// placed tells that the workloads follow the roster.
	placed bool
	// classless marks the members whose claim had no StorageClass when it was last read.
	classless [wire.MaxMembers]bool
	doctor    doctor
	// emptied is when the namespace was first found gone.
	emptied time.Time
}

func (r *Runner) site(id string) *site {
	s, ok := r.sites.Load(id)
	if !ok {
		s, _ = r.sites.LoadOrStore(id, &site{Runner: r, id: id, namespace: installation.PlaneNamespace(id), ailing: map[int]time.Time{}})
	}
	return s.(*site)
}

// hold returns a plane's site for one change at a time.
func (r *Runner) hold(id string) (s *site, release func()) {
	s = r.site(id)
	s.mu.Lock()
	return s, s.mu.Unlock
}

// pods returns a plane's, by member.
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

func (r *Runner) member(id string, pod *corev1.Pod) member.Client {
	return member.Client{PlaneID: id, TLS: r.Identity, Dial: func(ctx context.Context) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		return r.Dial(ctx, pod, installation.ControlPort)
	}}
}

func runs(pod *corev1.Pod) bool { return pod != nil && pod.Status.Phase == corev1.PodRunning }
