//go:build linux

// Package relay is an installation's front door. It routes each connection to a pod by its TLS name, and skips pods that fail.
package relay

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/base/hedge"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/wire"
)

const (
	// connectTimeout is longer than a gateway's own wait, after which the gateway sends a client to an unhealthy API server.
	connectTimeout = 9500 * time.Millisecond
	// tunnelTimeout is short, since agents retry by themselves.
	tunnelTimeout = 5 * time.Second
	// hedgeDelay is how long a pod may be unresponsive before the next pod is tried too.
	hedgeDelay    = 250 * time.Millisecond
	retryInterval = 100 * time.Millisecond
)

var errNoPod = errors.New("no pod is known for it")

// Config says where a front door listens, and how it reaches pods.
type Config struct {
	// Listen holds host:port pairs.
	Listen []string
	Dial   installation.Dial
	// Service is the address on which this process's service has called ListenService. If it is empty, the Lease identifies the leader.
	Service string
}

// Directory looks up an installation's pods.
type Directory interface {
	// Members returns a control plane's pods. known is false until the directory has synced.
	Members(planeID string) (pods []*corev1.Pod, known bool)
	// Leader returns the pod of the service's leader, or nil.
	Leader() *corev1.Pod
}

// Run calls Serve with the pods of a host cluster.
func Run(ctx context.Context, config Config, host *rest.Config) error {
	pods, err := newWatcher(host, config.Service == "")
	if err != nil {
		return err
	}
	return run(ctx, config, pods)
}

func run(ctx context.Context, config Config, pods *watcher) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, informer := range pods.informers {
		g.Go(func() error {
			informer.RunWithContext(ctx)
			return nil
		})
	}
	g.Go(func() error { return Serve(ctx, config, pods) })
	return g.Wait()
}

// Serve runs a front door until ctx is canceled. No goroutine outlives it.
func Serve(ctx context.Context, config Config, pods Directory) error {
	d := &frontDoor{Config: config, pods: pods}
	return frontdoor.Relay(ctx, config.Listen, d.connect)
}

type frontDoor struct {
	Config
	pods     Directory
	failures failures
}

// thisProcess represents Config.Service in a list of pods.
var thisProcess = &corev1.Pod{}

// candidates returns the pods that may accept a client.
func (d *frontDoor) candidates(name string, r frontdoor.Request) []*corev1.Pod {
	if r.Door != wire.DoorService {
		pods, known := d.pods.Members(r.PlaneID)
		if !known || len(pods) > 0 || r.Door == wire.DoorTunnel {
			return filterByMember(pods, name, r.PlaneID)
		}
	}
	if d.Service != "" {
		return []*corev1.Pod{thisProcess}
	}
	if leader := d.pods.Leader(); leader != nil {
		return []*corev1.Pod{leader}
	}
	return nil
}

// connect keeps a client waiting until a pod accepts it. It starts over whenever the pods change.
func (d *frontDoor) connect(ctx context.Context, name string, r frontdoor.Request) (net.Conn, error) {
	timeout := connectTimeout
	if r.Door == wire.DoorTunnel {
		timeout = tunnelTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for {
		pods := d.candidates(name, r)
		if len(pods) == 0 {
			if r.Door == wire.DoorTunnel || !pause.For(ctx, retryInterval) {
				return nil, errNoPod
			}
			continue
		}
		c, err := d.race(ctx, pods, r, func() bool { return !samePods(pods, d.candidates(name, r)) })
		if err == nil || ctx.Err() != nil || samePods(pods, d.candidates(name, r)) {
			return c, err
		}
	}
}

func (d *frontDoor) race(ctx context.Context, pods []*corev1.Pod, r frontdoor.Request, outdated func() bool) (net.Conn, error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() {
		for pause.For(ctx, retryInterval) {
			if outdated() {
				cancel()
			}
		}
	})
	try := func(ctx context.Context, pod *corev1.Pod, next func()) (net.Conn, error) {
		return d.try(ctx, pod, r, next)
	}
	c, errs := hedge.First(ctx, d.failures.order(slices.Clone(pods), time.Now()), hedgeDelay, try, func(c net.Conn) { c.Close() })
	return c, errors.Join(errs...)
}

// try keeps retrying a pod that does not listen yet.
func (d *frontDoor) try(ctx context.Context, pod *corev1.Pod, r frontdoor.Request, next func()) (net.Conn, error) {
	failed := func() {
		d.failures.add(pod, time.Now())
		next()
	}
	for wait := retryInterval; ; wait = min(2*wait, 5*retryInterval) {
		hedgeTimer := time.AfterFunc(hedgeDelay, failed)
		c, err := d.dial(ctx, pod)
		if err == nil {
			err = r.Ask(ctx, c, failed)
		}
		hedgeTimer.Stop()
		if err == nil {
			d.failures.remove(pod)
			return c, nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		failed()
		if errors.Is(err, frontdoor.ErrRefused) || r.Door == wire.DoorTunnel || !pause.For(ctx, wait) {
			return nil, err
		}
	}
}

func (d *frontDoor) dial(ctx context.Context, pod *corev1.Pod) (net.Conn, error) {
	if pod == thisProcess {
		return new(net.Dialer).DialContext(ctx, "tcp", d.Service)
	}
	return d.Dial(ctx, pod, installation.DoorPort)
}
