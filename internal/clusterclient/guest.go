// Package clusterclient is the service's way into the clusters that it hosts.
package clusterclient

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/kube/memlimit"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// Guest is one cluster, reached through the front door.
type Guest struct {
	// Client reads the kinds that Watch follows from memory, and only wetdock's own objects of most.
	client.Client
	// Fresh reads anything from the API server.
	Fresh   client.Reader
	Gateway *gateway.Client

	way      *plane.Transport
	http     *http.Client
	agents   *http.Client
	cache    cache.Cache
	services toolscache.SharedIndexInformer
	onChange func(client.Object)

	watching sync.Once
	synced   atomic.Bool
	held     atomic.Int64              // bytes in the watches' stores
	overfull atomic.Pointer[time.Time] // since when there were too many
	ctx      context.Context           // ends the watches
	cancel   context.CancelFunc
	wg       sync.WaitGroup
}

func open(id, frontDoor string, access plane.Access, identity *tls.Config, onChange func(client.Object)) (*Guest, error) {
	way := &plane.Transport{}
	if err := way.Use(access); err != nil {
		return nil, err
	}
	config := way.REST()
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	g := &Guest{Gateway: gateway.NewClient(frontDoor, id, identity), way: way, http: httpClient, onChange: onChange}
	watches := &http.Client{Transport: memlimit.Answers(maxHeld, g.giveUp)(httpClient.Transport)}
	if g.cache, err = newCache(config, watches); err != nil {
		return nil, err
	}
	if g.services, err = newServices(config, watches); err != nil {
		return nil, err
	}
	options := client.Options{HTTPClient: httpClient, Mapper: mapper()}
	if g.Fresh, err = client.New(config, options); err != nil {
		return nil, err
	}
	options.Cache = &client.CacheOptions{Reader: g.cache}
	if g.Client, err = client.New(config, options); err != nil {
		return nil, err
	}
	g.agents = &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			machineID, _, _ := net.SplitHostPort(address)
			return g.Gateway.DialAgent(ctx, machineID)
		},
	}}
	g.ctx, g.cancel = context.WithCancel(context.Background())
	return g, nil
}

func (g *Guest) close() {
	g.cancel()
	g.watching.Do(func() {}) // None starts after this.
	g.wg.Wait()
	g.Gateway.Close()
	g.way.CloseIdleConnections()
}

// Agent prepares a request to a machine's agent, and returns the client that carries it through the tunnel.
func (g *Guest) Agent(ctx context.Context, machineID, route string, args ...string) (*http.Client, *http.Request, error) {
	req, err := rpc.NewRequest(ctx, "http://"+machineID, route, nil, args...)
	return g.agents, req, err
}

// Probe asks the API server for a path, and succeeds only on a good answer within the limit.
func (g *Guest) Probe(ctx context.Context, path string, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	req, err := rpc.NewRequest(ctx, g.way.Access().Server, "GET "+path, nil)
	if err != nil {
		return err
	}
	if err = rpc.Call(g.http, req, nil); err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %v", limit)
	}
	return err
}
