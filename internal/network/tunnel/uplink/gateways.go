//go:build linux

package uplink

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"

	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/wire"
)

// gatewayConn holds the sessions to one gateway. The first gatewayConn connects to whichever gateway answers, and learns
// how many more there are.
type gatewayConn struct {
	streams, packets *tunnel.Session // nil while there is none
	lastErr          error
	// sequence is the order in which the connections for packets were made.
	sequence int
}

// maintainTunnel keeps the nth tunnel up whenever the cluster has a gateway for it.
func (l *Uplink) maintainTunnel(ctx context.Context, n int) {
	opts := tunnel.Options{Handle: l.serve, Metrics: l.metrics.tunnel}
	down := func(err error) { l.setDown(n, err) }
	l.maintainSession(ctx, n, tunnel.RoleStreams, opts, down, func(s *tunnel.Session) {
		var relay sync.WaitGroup
		l.setUp(n, s)
		relay.Go(func() { l.maintainRelay(s.Context(), n) })
		down(s.Run(ctx))
		relay.Wait()
	})
}

// maintainRelay keeps the nth tunnel's second connection up, for packets. A gateway closes it to announce that there are
// more gateways.
func (l *Uplink) maintainRelay(ctx context.Context, n int) {
	failed := func(err error) { slog.Debug("no connection to the relay", "error", err) }
	l.maintainSession(ctx, n, tunnel.RolePackets, tunnel.Options{Packet: l.receivePacket}, failed, func(s *tunnel.Session) {
		l.setRelay(n, s)
		failed(s.Run(ctx))
		l.setRelay(n, nil)
	})
}

// serverName waits until the nth tunnel has a gateway, and returns the TLS name that leads there.
func (l *Uplink) serverName(ctx context.Context, n int) (string, error) {
	for {
		l.mu.Lock()
		first, changed := l.first, l.changed
		l.mu.Unlock()
		switch {
		case first.Gateways > 1 && n < first.Gateways:
			return wire.MemberName(l.config.ClusterID, (first.Member+n)%first.Gateways), nil
		case n == 0:
			return wire.DoorTunnel.Name(l.config.ClusterID, wire.Domain), nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
}

// noteSession wakes those who wait for a session. The first tunnel's session also says how many gateways there are. The
// caller holds mu.
func (l *Uplink) noteSession(n int, s *tunnel.Session) {
	if n == 0 {
		l.first = s.Replica
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Uplink) setUp(n int, s *tunnel.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.noteSession(n, s)
	l.logger(n).Info("tunnel up", "to", l.config.FrontDoor)
	l.metrics.connections.Inc()
	l.gateways[n].streams, l.gateways[n].lastErr = s, nil
}

func (l *Uplink) setDown(n int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.gateways[n].lastErr; !errors.Is(err, context.Canceled) && (last == nil || errorKey(last) != errorKey(err)) {
		l.logger(n).Warn("tunnel down", "cause", err)
	}
	l.gateways[n].streams, l.gateways[n].lastErr = nil, err
}

func (l *Uplink) logger(n int) *slog.Logger {
	if l.first.Gateways > 1 {
		return slog.With("replica", (l.first.Member+n)%l.first.Gateways)
	}
	return slog.Default()
}

// setRelay sends packets over the oldest connection, because the peers have had the longest to reach that gateway too.
func (l *Uplink) setRelay(n int, s *tunnel.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gateways[n].packets = s
	if s != nil {
		l.noteSession(n, s)
		l.relays++
		l.gateways[n].sequence = l.relays
	}
	var oldest gatewayConn
	for _, other := range l.gateways {
		if other.packets != nil && (oldest.packets == nil || other.sequence < oldest.sequence) {
			oldest = other
		}
	}
	l.packets.Store(oldest.packets)
}

// errorKey returns an error's text without the port numbers, which differ between attempts.
func errorKey(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return err.Error()
}

// current picks the gateways in turn, so that a client whose API server has failed finds another.
func (l *Uplink) current() (*tunnel.Session, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range l.gateways {
		l.turn = (l.turn + 1) % len(l.gateways)
		if s := l.gateways[l.turn].streams; s != nil && s.Err() == nil {
			return s, l.changed
		}
	}
	return nil, l.changed
}

// State reports whether a tunnel is up, and if not, why. Before the first attempt has finished, there is no reason.
func (l *Uplink) State() (connected bool, lastErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.gateways {
		if each.streams != nil && each.streams.Err() == nil {
			return true, nil
		}
	}
	if s := l.gateways[0].streams; s != nil {
		return false, s.Err()
	}
	return false, l.gateways[0].lastErr
}
