//go:build linux

package frontdoor

import (
	"context"
	"log/slog"
	"net"
	"sync"

	"github.com/wetdock/wetdock/internal/wire"
)

// listener yields the clients that front doors have sent.
type listener struct {
	addr    net.Addr
	conns   chan *Conn
	ctx     context.Context // canceled by Close
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func newListener(addr net.Addr) *listener {
	l := &listener{addr: addr, conns: make(chan *Conn)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// listenOn accepts connections from front doors, and turns each into a client with receiveClient.
func listenOn(socket net.Listener, addr net.Addr, receiveClient func(context.Context, net.Conn) (*Conn, error)) *listener {
	l := newListener(addr)
	l.running.Go(func() {
		_ = Accept(l.ctx, socket, func(from net.Conn) {
			stop := context.AfterFunc(l.ctx, func() { from.Close() })
			c, err := receiveClient(l.ctx, from)
			stop()
			if err != nil {
				from.Close()
				slog.Debug("lost a connection from the front door", "error", err)
				return
			}
			l.offer(c)
		})
	})
	return l
}

func (l *listener) offer(c *Conn) {
	select {
	case l.conns <- c:
	case <-l.ctx.Done():
		c.discard()
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.cancel()
	l.running.Wait()
	return nil
}

func (l *listener) Addr() net.Addr { return l.addr }

// ListenService is ListenRelayed for the leading service. It returns separate listeners for the clients of its endpoint
// and of its management API. The port is free once both are closed.
func ListenService(address, serviceID string) (endpoint, management net.Listener, err error) {
	all, err := ListenRelayed(address, func(_ context.Context, r Request, _ func()) (net.Conn, bool) {
		return nil, r.Door == wire.DoorService || r.Door == wire.DoorAPI && r.PlaneID == serviceID
	})
	if err != nil {
		return nil, nil, err
	}
	parts := map[wire.Door]*listener{wire.DoorService: newListener(all.Addr()), wire.DoorAPI: newListener(all.Addr())}
	var dispatching sync.WaitGroup
	dispatching.Go(func() {
		_ = Accept(context.Background(), all, func(c net.Conn) { parts[c.(*Conn).Door].offer(c.(*Conn)) })
	})
	for _, part := range parts {
		part.running.Go(func() {
			<-part.ctx.Done()
			if parts[wire.DoorService].ctx.Err() != nil && parts[wire.DoorAPI].ctx.Err() != nil {
				all.Close()
				dispatching.Wait()
			}
		})
	}
	return parts[wire.DoorService], parts[wire.DoorAPI], nil
}
