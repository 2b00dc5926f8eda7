//go:build linux

// Package uplink is the agent's end of the tunnel.
package uplink

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/wire"
)

// tunnelWaitTimeout is how long a connection for the API server waits for the tunnel.
const tunnelWaitTimeout = 5 * time.Second

// Config says where the gateway is, and what the agent offers it.
type Config struct {
	FrontDoor string // host:port
	ClusterID string
	Version   string
	// TLS returns the current roots and identity. It is called for each connection.
	TLS func() *tls.Config
	// Policy is called for each dial. Without one, the uplink accepts no streams.
	Policy func() Policy
	// Packets takes a relayed IP packet. It must not keep it, and should not wait. It may be nil.
	Packets  func(packet []byte)
	Registry prometheus.Registerer // may be nil
}

// Uplink maintains one machine's tunnel to each gateway of its cluster.
type Uplink struct {
	config   Config
	instance string
	metrics  *metrics
	control  *controlListener
	packets  atomic.Pointer[tunnel.Session]

	mu       sync.Mutex
	gateways [wire.MaxMembers]gatewayConn
	first    tunnel.Replica // of the first tunnel's gateway
	turn     int            // the index of the gateway that got the latest stream to the API server
	relays   int            // how many connections for packets were made
	changed  chan struct{}  // closed, and replaced, with each new session
}

// New creates an Uplink, which does nothing until it runs.
func New(config Config) *Uplink {
	l := &Uplink{
		config:   config,
		instance: randomid.New(),
		control:  newControlListener(),
		changed:  make(chan struct{}),
	}
	l.metrics = newMetrics(config.Registry, l)
	return l
}

// Run keeps the tunnel up until ctx is canceled, and then returns nil. No goroutine outlives it.
func (l *Uplink) Run(ctx context.Context) error {
	var gateways sync.WaitGroup
	for n := range l.gateways {
		gateways.Go(func() { l.maintainTunnel(ctx, n) })
	}
	gateways.Wait()
	return nil
}

// ServeAPI carries each of listener's connections to the API server, until ctx is canceled. It closes listener.
func (l *Uplink) ServeAPI(ctx context.Context, listener net.Listener) error {
	return frontdoor.Accept(ctx, listener, func(c net.Conn) {
		st := l.openAPI(ctx)
		if st == nil {
			c.Close()
			return
		}
		defer context.AfterFunc(ctx, func() { st.Refuse("the agent is stopping") })()
		tunnel.Join(st, c)
	})
}

// openAPI does not wait for the gateway's answer, which saves each connection a round trip.
func (l *Uplink) openAPI(ctx context.Context) *tunnel.Stream {
	timeout := time.After(tunnelWaitTimeout)
	for {
		s, changed := l.current()
		if s != nil {
			if st, err := s.Open(tunnel.KindAPI, ""); !errors.Is(err, tunnel.ErrClosed) {
				return st
			}
		}
		select {
		case <-changed:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// SendPacket sends an IP packet to the gateway's relay, or drops it. It never waits, and does not keep the packet.
func (l *Uplink) SendPacket(packet []byte) {
	if s := l.packets.Load(); s != nil && s.SendPacket(packet) {
		l.metrics.packetsSent.Inc()
	} else {
		l.metrics.packetsDropped.Inc()
	}
}

func (l *Uplink) receivePacket(packet []byte) {
	l.metrics.packetsReceived.Inc()
	if l.config.Packets != nil {
		l.config.Packets(packet)
	}
}

// Control returns a listener for the connections that the service makes to this agent. It survives reconnects of the tunnel.
func (l *Uplink) Control() net.Listener { return l.control }
