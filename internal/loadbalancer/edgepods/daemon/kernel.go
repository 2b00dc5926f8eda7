//go:build linux

package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
	"github.com/wetdock/wetdock/internal/network/edge"
)

// resyncInterval bounds how long flushed rules stay missing.
const resyncInterval = 2 * time.Second

// kernel is what the edge has set up on its node. It is empty while the edge holds no cluster.
type kernel struct {
	edge    *edge.Edge
	sink    io.Closer // nil while it holds nothing
	service string    // the service that owns the sink and the routers
	routers map[string]*router
	// onExit is called when a router exits. It must not block.
	onExit func()

	outcomes  map[string]outcome
	appliedAt time.Time
}

// outcome is the result of applying one version of a cluster's configuration.
type outcome struct {
	version string
	router  *router // nil if it has none
	// The errors are separate, because the service waits for the edge of all clusters at once.
	errRouter, errEdge error
}

func (o outcome) err() error { return errors.Join(o.errRouter, o.errEdge) }

// apply makes the node serve exactly these configurations.
func (k *kernel) apply(ctx context.Context, setup *edgepods.Setup, held map[string]clusterConfig) map[string]outcome {
	if time.Since(k.appliedAt) < resyncInterval &&
		maps.EqualFunc(held, k.outcomes, func(o clusterConfig, was outcome) bool { return o.secret.ResourceVersion == was.version }) {
		return k.outcomes
	}
	if k.sink != nil && (len(held) == 0 || k.service != setup.ServiceID) {
		if err := k.clear(ctx); err != nil {
			slog.Warn("cannot remove the edge's rules", "error", err)
		}
	}
	outcomes := k.applyRouters(ctx, setup, held)
	errEdge := k.applyEdge(ctx, setup, held)
	for id, o := range outcomes {
		o.errEdge = errEdge
		if was, known := k.outcomes[id]; o.err() != nil && fmt.Sprint(o.err()) != fmt.Sprint(was.err()) && ctx.Err() == nil {
			slog.Warn("cannot open a cluster's load balancers", "cluster", id, "error", o.err())
		} else if !known {
			slog.Info("holding a cluster's addresses", "cluster", id)
		}
		outcomes[id] = o
	}
	k.outcomes = outcomes
	k.appliedAt = time.Now()
	return outcomes
}

func (k *kernel) applyRouters(ctx context.Context, setup *edgepods.Setup, held map[string]clusterConfig) map[string]outcome {
	for id, r := range k.routers {
		if held[id].Router == nil {
			r.stop()
			delete(k.routers, id)
		}
	}
	var (
		g        errgroup.Group
		mu       sync.Mutex
		outcomes = map[string]outcome{}
	)
	g.SetLimit(8)
	for id, o := range held {
		if o.Router != nil && k.routers[id] == nil {
			k.routers[id] = newRouter(setup, o.Router, k.onExit)
		}
		result := outcome{version: o.secret.ResourceVersion, router: k.routers[id]}
		g.Go(func() error {
			if result.router != nil {
				result.errRouter = result.router.apply(ctx, o)
			}
			mu.Lock()
			defer mu.Unlock()
			outcomes[id] = result
			return nil
		})
	}
	_ = g.Wait() // The errors are in the outcomes.
	return outcomes
}

func (k *kernel) applyEdge(ctx context.Context, setup *edgepods.Setup, held map[string]clusterConfig) (err error) {
	if len(held) == 0 {
		return nil
	}
	if k.sink == nil {
		k.sink, err = edge.EphemeralSink(setup.ServiceID)
		if err != nil {
			return err
		}
		k.service = setup.ServiceID
	}
	// Only machines would use the node's DNS, and no router here has machines.
	config := edge.Config{
		ServiceID: setup.ServiceID, Network: setup.Network, Ranges: setup.Ranges, FrontDoorPort: installation.FrontDoorPort, DNSPort: 53,
	}
	for _, id := range slices.Sorted(maps.Keys(held)) {
		config.Services = append(config.Services, held[id].Services...)
	}
	return k.edge.Ensure(ctx, config)
}

// clear puts the node back as it was.
func (k *kernel) clear(ctx context.Context) error {
	if k.sink != nil {
		k.sink.Close()
		k.sink = nil
	}
	for id, r := range k.routers {
		r.stop()
		delete(k.routers, id)
	}
	return k.edge.Remove(ctx)
}
