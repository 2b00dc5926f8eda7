//go:build linux

// Package gateway is the only way into and out of a control plane. It terminates the agents' tunnels, carries the API server's
// connections to the agents, relays their packets, and forwards every client to the live API server.
package gateway

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/network/tunnel"
)

const (
	reloadInterval = 500 * time.Millisecond
	// Limits for all of a cluster's tunnels together.
	maxStreams = 16384
	maxGrowth  = 256 << 20
)

type gateway struct {
	routes     atomic.Pointer[routes]
	agents     *agents
	api        *apiServer
	metrics    *metrics
	budget     *tunnel.Budget
	handshakes *frontdoor.PendingConns
	clients    *frontdoor.PendingConns

	callers      callers
	explanations *rate.Limiter

	files struct {
		sync.Mutex
		path        string
		config      []byte
		credentials credentials
		lastError   string // the last one that was logged
	}
}

// Run runs the gateway that the file describes, until ctx is cancelled. No goroutine outlives it.
func Run(ctx context.Context, configPath string) error {
	g := &gateway{
		agents:     newAgents(),
		budget:     tunnel.NewBudget(maxStreams, maxGrowth),
		handshakes: frontdoor.NewPendingConns(1024, 1024), // A whole cluster may reconnect at once from behind one NAT.
		clients:    frontdoor.NewPendingConns(8192, 4096),

		callers:      callers{open: map[*caller]bool{}},
		explanations: rate.NewLimiter(explanationsPerSecond, explanationsBurst),
	}
	g.api = newAPIServer(&g.routes)
	g.metrics = newMetrics(g)
	g.files.path = configPath
	if err := g.load(); err != nil {
		return err
	}
	config := g.routes.Load().Config
	if err := g.files.credentials.load(config.CA, config.Cert, config.Key); err != nil {
		return err
	}
	if err := os.Remove(config.ReadyFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, endpoint := range []struct {
		address string
		listen  func(string) (net.Listener, error)
		serve   func(context.Context, net.Conn)
	}{
		{config.EgressSocket, func(path string) (net.Listener, error) { return unixsock.Listen("unix", path) }, g.serveEgress},
		{config.Local, func(address string) (net.Listener, error) { return net.Listen("tcp", address) }, g.serveLocal},
		{config.DoorSocket, frontdoor.Listen, g.serveDoor},
		{config.DoorAddress, func(address string) (net.Listener, error) {
			return frontdoor.ListenRelayed(address, g.acceptRelayed)
		}, g.serveDoor},
	} {
		if endpoint.address == "" {
			continue
		}
		l, err := endpoint.listen(endpoint.address)
		if err != nil {
			cancel()
			return errors.Join(err, group.Wait())
		}
		group.Go(func() error { return frontdoor.Accept(ctx, l, func(c net.Conn) { endpoint.serve(ctx, c) }) })
	}
	group.Go(func() error { return g.api.watch(ctx, config.ReadyFile) })
	group.Go(func() error {
		for pause.For(ctx, reloadInterval) {
			g.reload()
		}
		return nil
	})
	return group.Wait()
}

// reload reads the configuration file, and returns the newest valid configuration.
func (g *gateway) reload() *routes {
	g.files.Lock()
	defer g.files.Unlock()
	g.logLoadError(g.load())
	return g.routes.Load()
}

func (g *gateway) load() error {
	data, err := os.ReadFile(g.files.path)
	if err != nil || g.files.config != nil && bytes.Equal(data, g.files.config) {
		return err
	}
	config, err := parseConfig(data)
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", g.files.path, err)
	}
	g.files.config = data
	r := newRoutes(config)
	g.agents.setMachines(r)
	g.routes.Store(r)
	g.callers.disconnectDenied(r)
	g.api.recheck()
	return nil
}

func (g *gateway) tlsConfig() *tls.Config {
	r := g.reload()
	g.files.Lock()
	defer g.files.Unlock()
	g.logLoadError(g.files.credentials.load(r.CA, r.Cert, r.Key))
	return g.files.credentials.config
}

func (g *gateway) logLoadError(err error) {
	if err != nil && err.Error() != g.files.lastError {
		g.files.lastError = err.Error()
		slog.Error("keeping the last good configuration", "error", err)
	}
}
