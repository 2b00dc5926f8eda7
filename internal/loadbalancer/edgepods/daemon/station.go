//go:build linux

// Package daemon is the edge on one node of a host cluster.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/installation/hostcluster"
	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
	"github.com/wetdock/wetdock/internal/network/edge"
)

const (
	// recordDir is the node's, and lasts as long as what the edge has put into its kernel.
	recordDir = "/run/wetdock-edge"
	// routerDir is the pod's.
	routerDir = "/var/lib/wetdock/routers"
)

type station struct {
	node    string
	address netip.Addr
	api     coordinationclient.LeaseInterface
	// The informers keep what they knew while the host cluster's API is down.
	secrets, leases cache.SharedIndexInformer
	wake            chan struct{} // never closed
	pulse           pulse
	setup           atomic.Pointer[edgepods.Setup]

	// These belong to the loop.
	roll   roll
	orders map[string]order // by cluster
	kernel kernel

	mu       sync.Mutex
	outcomes map[string]outcome // by cluster, of those that this edge holds
}

// Main is the program of an edge's pod.
func Main(ctx context.Context, args []string) error {
	s := &station{node: os.Getenv("NODE_NAME"), wake: make(chan struct{}, 1)}
	if len(args) > 0 || s.node == "" {
		return fmt.Errorf("an edge takes NODE_NAME and no arguments, and got %q; use the image and the manifests of one release", args)
	}
	if err := nft.CanArm(); err != nil {
		return err
	}
	s.address, _ = netip.ParseAddr(os.Getenv("POD_IP")) // Without it, the others cannot ask this one.
	s.kernel = kernel{edge: edge.New(recordDir), routers: map[string]*router{}, ended: s.wakeUp}
	if err := s.connect(); err != nil {
		return err
	}
	// What a killed edge has left would keep this one from telling the neighbours when it takes an address again.
	if err := s.kernel.clear(ctx); err != nil {
		return err
	}
	g, running := errgroup.WithContext(ctx)
	for _, informer := range []cache.SharedIndexInformer{s.secrets, s.leases} {
		g.Go(func() error { informer.RunWithContext(running); return nil })
	}
	g.Go(func() error { s.beat(running); return nil })
	g.Go(func() error { s.loop(running); return nil })
	g.Go(func() error { return s.serve(running) })
	g.Go(func() error { return installation.ServeHealth(running, s.pulse.steady) })
	err := g.Wait()

	slog.Info("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	return errors.Join(err, s.kernel.clear(ctx), s.resign(ctx))
}

func (s *station) connect() error {
	config, err := hostcluster.Config(installation.Options{InCluster: true})
	if err != nil {
		return err
	}
	core, errCore := coreclient.NewForConfig(config)
	coordination, errCoordination := coordinationclient.NewForConfig(config)
	if err := errors.Join(errCore, errCoordination); err != nil {
		return err
	}
	s.api = coordination.Leases(installation.EdgeNamespace)
	s.secrets = cache.NewSharedIndexInformer(cache.NewListWatchFromClient(core.RESTClient(), "secrets", installation.EdgeNamespace, fields.Everything()), &corev1.Secret{}, 0, nil)
	s.leases = cache.NewSharedIndexInformer(cache.NewListWatchFromClient(coordination.RESTClient(), "leases", installation.EdgeNamespace, fields.Everything()), &coordinationv1.Lease{}, 0, nil)
	changed := cache.ResourceEventHandlerFuncs{AddFunc: func(any) { s.wakeUp() }, UpdateFunc: func(_, _ any) { s.wakeUp() }, DeleteFunc: func(any) { s.wakeUp() }}
	_, errSecrets := s.secrets.AddEventHandler(changed)
	_, errLeases := s.leases.AddEventHandler(changed)
	return errors.Join(errSecrets, errLeases)
}

func (s *station) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *station) loop(ctx context.Context) {
	for pause.OrWake(ctx, beatEvery, s.wake) {
		if !s.secrets.HasSynced() || !s.leases.HasSynced() {
			continue
		}
		s.readOrders()
		if setup := s.setup.Load(); setup != nil {
			outcomes := s.kernel.follow(ctx, setup, s.elect(ctx))
			s.mu.Lock()
			s.outcomes = outcomes
			s.mu.Unlock()
		}
	}
}

// order is a cluster's, with the Secret that holds it.
type order struct {
	edgepods.Order
	secret *corev1.Secret
}

// readOrders keeps the last good content of a Secret that cannot be read.
func (s *station) readOrders() {
	orders := map[string]order{}
	for _, object := range s.secrets.GetStore().List() {
		secret := object.(*corev1.Secret)
		if secret.Name == edgepods.SetupSecret {
			if setup, err := edgepods.Read[edgepods.Setup](secret); err == nil {
				s.setup.Store(&setup)
			}
		}
		id, ok := edgepods.ClusterOf(secret.Name)
		if !ok {
			continue
		}
		o := s.orders[id]
		if o.secret != secret {
			if content, err := edgepods.Read[edgepods.Order](secret); err == nil {
				o.Order = content
			} else {
				slog.Error("keeping a cluster's last good order", "error", err)
			}
		}
		orders[id] = order{o.Order, secret}
	}
	s.orders = orders
}
