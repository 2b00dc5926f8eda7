//go:build linux

package gateway

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/wire"
)

// maxReport bounds what the service reads from a gateway, which runs as the plane's user.
const maxReport = 16 << 20

// Status is what a gateway knows of its tunnels and its API server.
type Status struct {
	Machines map[string]Tunnel // by id; every listed machine is here
	// APIStarting is true while the gateway makes clients wait, because the API server has not become ready.
	APIStarting bool `json:",omitempty"`
}

// Tunnel is the state of one machine's tunnel.
type Tunnel struct {
	Connected    bool          // the agent has answered a ping, and has not timed out since
	Since        time.Time     // of this state; zero if it never connected to this gateway process
	RoundTrip    time.Duration // of the latest ping
	AgentVersion string
	RemoteAddr   string
}

// Client is how the service talks to a gateway. It connects when first used, and again after a failure.
type Client struct {
	frontDoor string
	tls       *tls.Config
	ctx       context.Context // cancelled by Close
	cancel    context.CancelFunc
	running   sync.WaitGroup

	sessionLock chan struct{} // guards session; a channel, so that waiting for it can be cancelled
	session     *tunnel.Session
}

// NewClient returns a client. tlsConfig must hold the service's CA and a certificate with the service's identity.
func NewClient(frontDoor, clusterID string, tlsConfig *tls.Config) *Client {
	c := &Client{frontDoor: frontDoor, tls: tlsConfig.Clone(), sessionLock: make(chan struct{}, 1)}
	c.tls.ServerName = wire.DoorTunnel.Name(clusterID, wire.Domain)
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Close closes the client and all connections opened through it.
func (c *Client) Close() {
	c.cancel()
	c.sessionLock <- struct{}{} // No session starts after this.
	<-c.sessionLock
	c.running.Wait()
}

// Status asks for the state of every machine's tunnel.
func (c *Client) Status(ctx context.Context) (Status, error) {
	var s Status
	data, err := c.report(ctx, tunnel.KindStatus)
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	return s, err
}

// Metrics returns the gateway's metrics in Prometheus' text format.
func (c *Client) Metrics(ctx context.Context) ([]byte, error) {
	return c.report(ctx, tunnel.KindMetrics)
}

// Dial connects to hostPort as the API server would.
func (c *Client) Dial(ctx context.Context, hostPort string) (net.Conn, error) {
	return c.dial(ctx, tunnel.KindDial, hostPort)
}

// DialAgent connects to the control listener of a machine's agent.
func (c *Client) DialAgent(ctx context.Context, machineID string) (net.Conn, error) {
	return c.dial(ctx, tunnel.KindControl, machineID)
}

func (c *Client) dial(ctx context.Context, kind tunnel.Kind, target string) (net.Conn, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	st, err := s.Dial(ctx, kind, target)
	if err != nil {
		return nil, err
	}
	return st, nil
}

func (c *Client) report(ctx context.Context, kind tunnel.Kind) ([]byte, error) {
	s, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	st, err := s.Open(kind, "")
	if err != nil {
		return nil, err
	}
	defer st.Close()
	defer context.AfterFunc(ctx, func() { st.Close() })()
	data, err := io.ReadAll(io.LimitReader(st, maxReport+1))
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("ask the gateway: %w", ctx.Err())
	case err != nil:
		return nil, fmt.Errorf("ask the gateway: %w", err)
	case len(data) > maxReport:
		return nil, fmt.Errorf("the gateway's answer is longer than %d bytes", maxReport)
	}
	return data, nil
}

func (c *Client) connect(ctx context.Context) (*tunnel.Session, error) {
	select {
	case c.sessionLock <- struct{}{}:
		defer func() { <-c.sessionLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	if c.session != nil && c.session.Err() == nil {
		return c.session, nil
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(c.ctx, cancel)()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.frontDoor)
	if err != nil {
		return nil, fmt.Errorf("connect to the front door: %w", err)
	}
	s, err := tunnel.Connect(ctx, conn, c.tls, tunnel.Hello{Role: tunnel.RoleService}, tunnel.Options{})
	if err != nil {
		return nil, fmt.Errorf("connect to the gateway: %w", err)
	}
	c.session = s
	c.running.Go(func() { _ = s.Run(c.ctx) }) // Its streams report why it ended.
	return s, nil
}
