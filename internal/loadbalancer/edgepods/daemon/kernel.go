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

// repairEvery bounds how long flushed rules stay so.
const repairEvery = 2 * time.Second

// kernel is what the edge has made on its node. While it holds no cluster, that is nothing.
type kernel struct {
	edge    *edge.Edge
	sink    io.Closer // nil while it holds nothing
	service string    // whose the sink and the routers are
	routers map[string]*router
	// ended hears that a router has. It must not block.
	ended func()

	outcomes map[string]outcome
	at       time.Time
}

// outcome is how a version of a cluster's order was carried out.
type outcome struct {
	version string
	router  *router // nil if it has none
	// They are kept apart, since the service awaits the edge for all clusters at once.
	errRouter, errEdge error
}

func (o outcome) fault() error { return errors.Join(o.errRouter, o.errEdge) }

// follow makes the node carry out just these orders.
func (k *kernel) follow(ctx context.Context, setup *edgepods.Setup, held map[string]order) map[string]outcome {
	if time.Since(k.at) < repairEvery && maps.EqualFunc(held, k.outcomes, func(o order, was outcome) bool { return o.secret.ResourceVersion == was.version }) {
		return k.outcomes
	}
	if k.sink != nil && (len(held) == 0 || k.service != setup.ServiceID) {
		if err := k.clear(ctx); err != nil {
			slog.Warn("cannot take the edge's rules away", "error", err)
		}
	}
	outcomes := k.followRouters(ctx, setup, held)
	errEdge := k.open(ctx, setup, held)
	for id, o := range outcomes {
		o.errEdge = errEdge
		if was, known := k.outcomes[id]; o.fault() != nil && fmt.Sprint(o.fault()) != fmt.Sprint(was.fault()) && ctx.Err() == nil {
			slog.Warn("cannot open a cluster's load balancers", "cluster", id, "error", o.fault())
		} else if !known {
			slog.Info("holding a cluster's addresses", "cluster", id)
		}
		outcomes[id] = o
	}
	k.outcomes, k.at = outcomes, time.Now()
	return outcomes
}

func (k *kernel) followRouters(ctx context.Context, setup *edgepods.Setup, held map[string]order) map[string]outcome {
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
			k.routers[id] = newRouter(setup, o.Router, k.ended)
		}
		result := outcome{version: o.secret.ResourceVersion, router: k.routers[id]}
		g.Go(func() error {
			if result.router != nil {
				result.errRouter = result.router.follow(ctx, o)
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

func (k *kernel) open(ctx context.Context, setup *edgepods.Setup, held map[string]order) (err error) {
	if len(held) == 0 {
		return nil
	}
	if k.sink == nil {
		if k.sink, err = edge.MortalSink(setup.ServiceID); err != nil {
			return err
		}
		k.service = setup.ServiceID
	}
	// No router here has machines, which alone would ask the node for DNS.
	config := edge.Config{ServiceID: setup.ServiceID, Network: setup.Network, Ranges: setup.Ranges, FrontDoorPort: installation.FrontDoorPort, DNSPort: 53}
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
