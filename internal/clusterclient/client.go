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

// Client is the connection to one cluster, through the front door.
type Client struct {
	// Client reads the watched kinds from the cache. For most kinds, the cache holds only wetdock's own objects.
	client.Client
	// APIReader reads any object directly from the API server.
	APIReader client.Reader
	Gateway   *gateway.Client

	transport *plane.Transport
	http      *http.Client
	agents    *http.Client
	cache     cache.Cache
	services  toolscache.SharedIndexInformer
	onChange  func(client.Object)

	watchOnce    sync.Once
	synced       atomic.Bool
	cacheBytes   atomic.Int64              // the size of the watches' stores
	overflowedAt atomic.Pointer[time.Time] // when the stores exceeded maxCacheBytes
	ctx          context.Context           // canceling it stops the watches
	cancel       context.CancelFunc
	wg           sync.WaitGroup
}

func open(id, frontDoor string, access plane.Access, identity *tls.Config, onChange func(client.Object)) (*Client, error) {
	transport := &plane.Transport{}
	if err := transport.Use(access); err != nil {
		return nil, err
	}
	config := transport.REST()
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{Gateway: gateway.NewClient(frontDoor, id, identity), transport: transport, http: httpClient, onChange: onChange}
	watches := &http.Client{Transport: memlimit.LimitResponses(maxCacheBytes, c.stopOnOverflow)(httpClient.Transport)}
	c.cache, err = newCache(config, watches)
	if err != nil {
		return nil, err
	}
	c.services, err = newServiceInformer(config, watches)
	if err != nil {
		return nil, err
	}
	options := client.Options{HTTPClient: httpClient, Mapper: mapper()}
	c.APIReader, err = client.New(config, options)
	if err != nil {
		return nil, err
	}
	options.Cache = &client.CacheOptions{Reader: c.cache}
	c.Client, err = client.New(config, options)
	if err != nil {
		return nil, err
	}
	c.agents = &http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			machineID, _, _ := net.SplitHostPort(address)
			return c.Gateway.DialAgent(ctx, machineID)
		},
	}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c, nil
}

func (c *Client) close() {
	c.cancel()
	c.watchOnce.Do(func() {}) // No watch can start after this.
	c.wg.Wait()
	c.Gateway.Close()
	c.transport.CloseIdleConnections()
}

// Agent prepares a request to a machine's agent, and returns the client that carries it through the tunnel.
func (c *Client) Agent(ctx context.Context, machineID, route string, args ...string) (*http.Client, *http.Request, error) {
	req, err := rpc.NewRequest(ctx, "http://"+machineID, route, nil, args...)
	return c.agents, req, err
}

// Probe requests a path from the API server. It succeeds only if a good response arrives within the timeout.
func (c *Client) Probe(ctx context.Context, path string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := rpc.NewRequest(ctx, c.transport.Access().Server, "GET "+path, nil)
	if err != nil {
		return err
	}
	err = rpc.Call(c.http, req, nil)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer within %v", timeout)
	}
	return err
}
