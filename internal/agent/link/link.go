//go:build linux

// Package link is the agent's end of the tunnel.
package link

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wetdock/wetdock/internal/frontdoor"
	"github.com/wetdock/wetdock/internal/tunnel"
	"github.com/wetdock/wetdock/internal/wire"
)

// holdTime is how long a connection for the API server waits for the tunnel.
const holdTime = 5 * time.Second

// Config says where the gateway is, and what the agent offers it.
type Config struct {
	FrontDoor string // host:port
	ClusterID string
	Version   string
	// TLS gives the current roots and identity. It is asked for each connection.
	TLS func() *tls.Config
	// Policy is asked for each dial. Without one, the link takes no streams.
	Policy func() Policy
	// Packets takes a relayed IP packet. It must not keep it, and should not wait. It may be nil.
	Packets  func(packet []byte)
	Registry prometheus.Registerer // may be nil
}

// Link keeps one machine's tunnel.
type Link struct {
	config   Config
	instance string
	metrics  *metrics
	control  *controlListener
	packets  atomic.Pointer[tunnel.Session]

	mu      sync.Mutex
	session *tunnel.Session // nil while there is none
	lastErr error
	changed chan struct{} // closed, and replaced, with each new session
}

// New makes a link, which does nothing until it runs.
func New(config Config) *Link {
	l := &Link{
		config:   config,
		instance: wire.NewID(),
		control:  newControlListener(),
		changed:  make(chan struct{}),
	}
	l.metrics = newMetrics(config.Registry, l)
	return l
}

// Run keeps the tunnel up until ctx ends, and then returns nil. No goroutine outlives it.
func (l *Link) Run(ctx context.Context) error {
	opts := tunnel.Options{Handle: l.serve, Metrics: l.metrics.tunnel}
	l.keep(ctx, tunnel.RoleStreams, opts, l.setDown, func(s *tunnel.Session) {
		var relay sync.WaitGroup
		relay.Go(func() { l.keepRelay(s.Context()) })
		l.setUp(s)
		l.setDown(s.Run(ctx))
		relay.Wait()
	})
	return nil
}

// keepRelay holds the second connection, for packets.
func (l *Link) keepRelay(ctx context.Context) {
	failed := func(err error) { slog.Debug("no connection to the relay", "error", err) }
	l.keep(ctx, tunnel.RolePackets, tunnel.Options{Packet: l.receivePacket}, failed, func(s *tunnel.Session) {
		l.packets.Store(s)
		failed(s.Run(ctx))
		l.packets.Store(nil)
	})
}

func (l *Link) setUp(s *tunnel.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	slog.Info("tunnel up", "to", l.config.FrontDoor)
	l.metrics.connections.Inc()
	l.session, l.lastErr = s, nil
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Link) setDown(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !errors.Is(err, context.Canceled) && (l.lastErr == nil || gist(l.lastErr) != gist(err)) {
		slog.Warn("tunnel down", "cause", err)
	}
	l.session, l.lastErr = nil, err
}

// gist leaves out the port numbers, which differ from try to try.
func gist(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return err.Error()
}

func (l *Link) current() (*tunnel.Session, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session == nil || l.session.Err() != nil {
		return nil, l.changed
	}
	return l.session, l.changed
}

// State tells whether the tunnel is up, and if not, why. Before the first try has ended, there is no reason.
func (l *Link) State() (connected bool, lastErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil {
		err := l.session.Err()
		return err == nil, err
	}
	return false, l.lastErr
}

// ServeAPI carries each of listener's connections to the API server, until ctx ends. It closes listener.
func (l *Link) ServeAPI(ctx context.Context, listener net.Listener) error {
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
func (l *Link) openAPI(ctx context.Context) *tunnel.Stream {
	held := time.After(holdTime)
	for {
		s, changed := l.current()
		if s != nil {
			if st, err := s.Open(tunnel.KindAPI, ""); !errors.Is(err, tunnel.ErrClosed) {
				return st
			}
		}
		select {
		case <-changed:
		case <-held:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// SendPacket sends an IP packet to the gateway's relay, or drops it. It never waits, and does not keep the packet.
func (l *Link) SendPacket(packet []byte) {
	if s := l.packets.Load(); s != nil && s.SendPacket(packet) {
		l.metrics.packetsSent.Inc()
	} else {
		l.metrics.packetsDropped.Inc()
	}
}

func (l *Link) receivePacket(packet []byte) {
	l.metrics.packetsReceived.Inc()
	if l.config.Packets != nil {
		l.config.Packets(packet)
	}
}

// Control gives the connections that the service makes to this agent. It outlasts each single tunnel.
func (l *Link) Control() net.Listener { return l.control }
