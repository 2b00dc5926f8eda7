//go:build linux

// Package relay is an installation's front door. It finds the pod that a TLS name leads to, past any that has failed.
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
	// holdTime outlasts a gateway's own, after which that passes a client to an ailing API server.
	holdTime = 9500 * time.Millisecond
	// tunnelTime is short, since agents try again by themselves.
	tunnelTime = 5 * time.Second
	// patience is how long a pod may be silent before the next is asked too.
	patience   = 250 * time.Millisecond
	retryEvery = 100 * time.Millisecond
)

var errNoPod = errors.New("no pod is known for it")

// Config says where a front door listens, and how it reaches the others.
type Config struct {
	// Listen holds host:port pairs.
	Listen []string
	Dial   installation.Dial
	// Service is where the service of this very process has called ListenService. If empty, the Lease says who leads.
	Service string
}

// Directory knows an installation's pods.
type Directory interface {
	// Members are a plane's pods. known is false while the directory is still being read.
	Members(planeID string) (pods []*corev1.Pod, known bool)
	// Leader is the leading service's pod, or nil.
	Leader() *corev1.Pod
}

// Run is Serve with the pods of a host cluster.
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

// Serve runs a front door until ctx ends. No goroutine outlives it.
func Serve(ctx context.Context, config Config, pods Directory) error {
	d := &door{Config: config, pods: pods}
	return frontdoor.Relay(ctx, config.Listen, d.reach)
}

type door struct {
	Config
	pods     Directory
	failures failures
}

// thisProcess stands for Config.Service among the pods.
var thisProcess = &corev1.Pod{}

// candidates are the pods that may take a client.
func (d *door) candidates(name string, r frontdoor.Request) []*corev1.Pod {
	if r.Door != wire.DoorService {
		pods, known := d.pods.Members(r.PlaneID)
		if !known || len(pods) > 0 || r.Door == wire.DoorTunnel {
			return named(pods, name, r.PlaneID)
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

// reach holds a client until some pod takes it. It starts anew whenever the pods change.
func (d *door) reach(ctx context.Context, name string, r frontdoor.Request) (net.Conn, error) {
	limit := holdTime
	if r.Door == wire.DoorTunnel {
		limit = tunnelTime
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		pods := d.candidates(name, r)
		if len(pods) == 0 {
			if r.Door == wire.DoorTunnel || !pause.For(ctx, retryEvery) {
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

func (d *door) race(ctx context.Context, pods []*corev1.Pod, r frontdoor.Request, outdated func() bool) (net.Conn, error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() {
		for pause.For(ctx, retryEvery) {
			if outdated() {
				cancel()
			}
		}
	})
	try := func(ctx context.Context, pod *corev1.Pod, next func()) (net.Conn, error) {
		return d.try(ctx, pod, r, next)
	}
	c, errs := hedge.First(ctx, d.failures.order(slices.Clone(pods), time.Now()), patience, try, func(c net.Conn) { c.Close() })
	return c, errors.Join(errs...)
}

// try keeps asking a pod that does not listen yet.
func (d *door) try(ctx context.Context, pod *corev1.Pod, r frontdoor.Request, next func()) (net.Conn, error) {
	failed := func() {
		d.failures.note(pod, time.Now())
		next()
	}
	for wait := retryEvery; ; wait = min(2*wait, 5*retryEvery) {
		silent := time.AfterFunc(patience, failed)
		c, err := d.dial(ctx, pod)
		if err == nil {
			err = r.Ask(ctx, c, failed)
		}
		if silent.Stop(); err == nil {
			d.failures.forget(pod)
			return c, nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		if failed(); errors.Is(err, frontdoor.ErrRefused) || r.Door == wire.DoorTunnel || !pause.For(ctx, wait) {
			return nil, err
		}
	}
}

func (d *door) dial(ctx context.Context, pod *corev1.Pod) (net.Conn, error) {
	if pod == thisProcess {
		return new(net.Dialer).DialContext(ctx, "tcp", d.Service)
	}
	return d.Dial(ctx, pod, installation.DoorPort)
}
