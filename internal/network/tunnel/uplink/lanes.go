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

// lane is the way to one gateway. The first takes whichever answers, and learns how many more there are.
type lane struct {
	streams, packets *tunnel.Session // nil while there is none
	lastErr          error
	// age tells in which order the lanes' connections for packets were made.
	age int
}

// keepLane holds a lane's tunnel whenever the cluster has a gateway for it.
func (l *Link) keepLane(ctx context.Context, n int) {
	opts := tunnel.Options{Handle: l.serve, Metrics: l.metrics.tunnel}
	down := func(err error) { l.setDown(n, err) }
	l.keep(ctx, n, tunnel.RoleStreams, opts, down, func(s *tunnel.Session) {
		var relay sync.WaitGroup
		l.setUp(n, s)
		relay.Go(func() { l.keepRelay(s.Context(), n) })
		down(s.Run(ctx))
		relay.Wait()
	})
}

// keepRelay holds a lane's second connection, for packets. A gateway ends it to make known that there are more.
func (l *Link) keepRelay(ctx context.Context, n int) {
	failed := func(err error) { slog.Debug("no connection to the relay", "error", err) }
	l.keep(ctx, n, tunnel.RolePackets, tunnel.Options{Packet: l.receivePacket}, failed, func(s *tunnel.Session) {
		l.setRelay(n, s)
		failed(s.Run(ctx))
		l.setRelay(n, nil)
	})
}

// nameOf waits until a lane has a gateway, and returns the TLS name that leads there.
func (l *Link) nameOf(ctx context.Context, n int) (string, error) {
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

// learn takes the first lane's word on the gateways. The caller holds mu.
func (l *Link) learn(n int, s *tunnel.Session) {
	if n == 0 {
		l.first = s.Seat
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Link) setUp(n int, s *tunnel.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learn(n, s)
	l.logger(n).Info("tunnel up", "to", l.config.FrontDoor)
	l.metrics.connections.Inc()
	l.lanes[n].streams, l.lanes[n].lastErr = s, nil
}

func (l *Link) setDown(n int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.lanes[n].lastErr; !errors.Is(err, context.Canceled) && (last == nil || gist(last) != gist(err)) {
		l.logger(n).Warn("tunnel down", "cause", err)
	}
	l.lanes[n].streams, l.lanes[n].lastErr = nil, err
}

func (l *Link) logger(n int) *slog.Logger {
	if l.first.Gateways > 1 {
		return slog.With("replica", (l.first.Member+n)%l.first.Gateways)
	}
	return slog.Default()
}

// setRelay has packets go by the oldest connection, since the peers have had the longest to reach that gateway too.
func (l *Link) setRelay(n int, s *tunnel.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lanes[n].packets = s; s != nil {
		l.learn(n, s)
		l.relays++
		l.lanes[n].age = l.relays
	}
	var oldest lane
	for _, other := range l.lanes {
		if other.packets != nil && (oldest.packets == nil || other.age < oldest.age) {
			oldest = other
		}
	}
	l.packets.Store(oldest.packets)
}

// gist leaves out the port numbers, which differ from try to try.
func gist(err error) string {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return err.Error()
}

// current takes the lanes in turn, so that a client whose API server has failed finds another.
func (l *Link) current() (*tunnel.Session, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for range l.lanes {
		l.turn = (l.turn + 1) % len(l.lanes)
		if s := l.lanes[l.turn].streams; s != nil && s.Err() == nil {
			return s, l.changed
		}
	}
	return nil, l.changed
}

// State tells whether a tunnel is up, and if not, why. Before the first try has ended, there is no reason.
func (l *Link) State() (connected bool, lastErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.lanes {
		if each.streams != nil && each.streams.Err() == nil {
			return true, nil
		}
	}
	if s := l.lanes[0].streams; s != nil {
		return false, s.Err()
	}
	return false, l.lanes[0].lastErr
}
