//go:build linux

// Package daemon runs the edge on one node of a host cluster: it elects holders for the clusters and applies those it holds.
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
	// stateDir is on the node, and lasts as long as the edge's state in the node's kernel.
	stateDir = "/run/wetdock-edge"
	// routerDir is in the pod.
	routerDir = "/var/lib/wetdock/routers"
)

type daemon struct {
	node    string
	address netip.Addr
	api     coordinationclient.LeaseInterface
	// The informers keep what they knew while the host cluster's API is down.
	secrets, leases cache.SharedIndexInformer
	wake            chan struct{} // never closed
	heartbeat       heartbeat
	setup           atomic.Pointer[edgepods.Setup]

	// These belong to the loop.
	membership membership
	configs    map[string]clusterConfig // by cluster
	kernel     kernel

	mu       sync.Mutex
	outcomes map[string]outcome // by cluster, of those that this edge holds
}

// Main is the entry point of an edge's pod.
func Main(ctx context.Context, args []string) error {
	d := &daemon{node: os.Getenv("NODE_NAME"), wake: make(chan struct{}, 1)}
	if len(args) > 0 || d.node == "" {
		return fmt.Errorf("an edge takes NODE_NAME and no arguments, and got %q; use the image and the manifests of one release", args)
	}
	if err := nft.CanArm(); err != nil {
		return err
	}
	d.address, _ = netip.ParseAddr(os.Getenv("POD_IP")) // Without it, the other edges cannot probe this one.
	d.kernel = kernel{edge: edge.New(stateDir), routers: map[string]*router{}, onExit: d.wakeUp}
	if err := d.connect(); err != nil {
		return err
	}
	// Leftovers of a killed edge would keep this one from sending a gratuitous ARP when it takes an address again.
	if err := d.kernel.clear(ctx); err != nil {
		return err
	}
	g, running := errgroup.WithContext(ctx)
	for _, informer := range []cache.SharedIndexInformer{d.secrets, d.leases} {
		g.Go(func() error { informer.RunWithContext(running); return nil })
	}
	g.Go(func() error { d.renewLease(running); return nil })
	g.Go(func() error { d.loop(running); return nil })
	g.Go(func() error { return d.serve(running) })
	g.Go(func() error { return installation.ServeHealth(running, d.heartbeat.ready) })
	err := g.Wait()

	slog.Info("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
	defer cancel()
	return errors.Join(err, d.kernel.clear(ctx), d.deleteLease(ctx))
}

func (d *daemon) connect() error {
	config, err := hostcluster.Config(installation.Options{InCluster: true})
	if err != nil {
		return err
	}
	core, errCore := coreclient.NewForConfig(config)
	coordination, errCoordination := coordinationclient.NewForConfig(config)
	if err := errors.Join(errCore, errCoordination); err != nil {
		return err
	}
	d.api = coordination.Leases(installation.EdgeNamespace)
	d.secrets = cache.NewSharedIndexInformer(cache.NewListWatchFromClient(core.RESTClient(), "secrets",
		installation.EdgeNamespace, fields.Everything()), &corev1.Secret{}, 0, nil)
	d.leases = cache.NewSharedIndexInformer(cache.NewListWatchFromClient(coordination.RESTClient(), "leases",
		installation.EdgeNamespace, fields.Everything()), &coordinationv1.Lease{}, 0, nil)
	changed := cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { d.wakeUp() }, UpdateFunc: func(_, _ any) { d.wakeUp() }, DeleteFunc: func(any) { d.wakeUp() },
	}
	_, errSecrets := d.secrets.AddEventHandler(changed)
	_, errLeases := d.leases.AddEventHandler(changed)
	return errors.Join(errSecrets, errLeases)
}

func (d *daemon) wakeUp() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

func (d *daemon) loop(ctx context.Context) {
	for pause.OrWake(ctx, heartbeatInterval, d.wake) {
		if !d.secrets.HasSynced() || !d.leases.HasSynced() {
			continue
		}
		d.readConfigs()
		if setup := d.setup.Load(); setup != nil {
			outcomes := d.kernel.apply(ctx, setup, d.elect(ctx))
			d.mu.Lock()
			d.outcomes = outcomes
			d.mu.Unlock()
		}
	}
}

// clusterConfig is a cluster's configuration, with the Secret that holds it.
type clusterConfig struct {
	edgepods.ClusterConfig
	secret *corev1.Secret
}

// readConfigs keeps the last good content of a Secret that cannot be read.
func (d *daemon) readConfigs() {
	configs := map[string]clusterConfig{}
	for _, object := range d.secrets.GetStore().List() {
		secret := object.(*corev1.Secret)
		if secret.Name == edgepods.SetupSecret {
			if setup, err := edgepods.Read[edgepods.Setup](secret); err == nil {
				d.setup.Store(&setup)
			}
		}
		id, ok := edgepods.ClusterOf(secret.Name)
		if !ok {
			continue
		}
		o := d.configs[id]
		if o.secret != secret {
			if content, err := edgepods.Read[edgepods.ClusterConfig](secret); err == nil {
				o.ClusterConfig = content
			} else {
				slog.Error("keeping a cluster's last valid configuration", "error", err)
			}
		}
		configs[id] = clusterConfig{o.ClusterConfig, secret}
	}
	d.configs = configs
}
