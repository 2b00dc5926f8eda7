//go:build linux

// Package frontdoor is the single port of a service. It reads each connection's TLS name, and hands the socket itself
// over to a gateway or to the service. It never terminates TLS, and established connections outlive it. In an
// installation, where gateways and the service run on other hosts, it relays the bytes to them instead.
package frontdoor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/wire"
)

const (
	helloTimeout = 10 * time.Second
	maxWaiting   = 2048
	maxPerSource = 1024
)

// Config says where the front door listens, and where connections go.
type Config struct {
	// Listen holds host:port pairs. An address need not be on any link yet.
	Listen []string
	// Socket returns the path at which a plane's gateway, or for "" the service, has called Listen.
	Socket func(planeID string) string
	// Hold, if set, keeps a plane's client waiting until Hold returns. It must return once the context is canceled.
	Hold func(ctx context.Context, planeID string, client net.Addr)
}

// Serve runs the front door until ctx is canceled. No goroutine outlives it.
func Serve(ctx context.Context, config Config) error {
	return serve(ctx, config.Listen, func(c *net.TCPConn, name string, hello []byte, _ func()) error {
		door, planeID := wire.Route(name)
		if config.Hold != nil {
			config.Hold(ctx, planeID, c.RemoteAddr())
		}
		return handOver(config.Socket(planeID), c, door, hello)
	})
}

// dispatchFunc sends a client on, or fails if nobody takes it. If it keeps serving the client, it calls accepted first.
type dispatchFunc func(c *net.TCPConn, name string, hello []byte, accepted func()) error

func serve(ctx context.Context, addresses []string, send dispatchFunc) error {
	if len(addresses) == 0 {
		return errors.New("the front door has no address to listen on")
	}
	var listeners []net.Listener
	for _, address := range addresses {
		l, err := listenTCP(ctx, address)
		if err != nil {
			return err
		}
		defer l.Close()
		listeners = append(listeners, l)
	}
	pending := NewPendingConns(maxWaiting, maxPerSource)
	g, ctx := errgroup.WithContext(ctx)
	for _, l := range listeners {
		g.Go(func() error {
			return Accept(ctx, l, func(c net.Conn) {
				release := pending.Track(c)
				defer release()
				defer context.AfterFunc(ctx, func() { c.Close() })()
				dispatch(c.(*net.TCPConn), send, release)
			})
		})
	}
	return g.Wait()
}

func listenTCP(ctx context.Context, address string) (net.Listener, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		// IPv6 sockets take this option at the IPv4 level too.
		errControl := raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1) })
		return errors.Join(errControl, err)
	}}
	config.SetMultipathTCP(false)
	l, err := config.Listen(ctx, "tcp", address)
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, fmt.Errorf("%w; stop the program that holds it, or choose another port with --listen", err)
	}
	return l, err
}

func dispatch(c *net.TCPConn, send dispatchFunc, accepted func()) {
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(helloTimeout))
	name, read, err := readName(c)
	if err != nil {
		slog.Debug("rejected a connection", "from", c.RemoteAddr(), "error", err)
		if looksLikeHTTP(read) {
			_, _ = io.WriteString(c, useTLS)
			// Closing with input unread would reset the connection, and lose the answer.
			_ = c.CloseWrite()
			_, _ = io.CopyN(io.Discard, c, maxHello)
		}
		return
	}
	if err := send(c, name, read, accepted); err != nil {
		slog.Debug("nobody took a connection", "name", name, "error", err)
		_, _ = c.Write(unrecognizedName)
	}
}

// Accept serves each of l's connections in a goroutine until ctx is canceled. It then closes l and waits for the
// goroutines. It survives a shortage of file descriptors or memory.
func Accept(ctx context.Context, l net.Listener, serve func(net.Conn)) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	defer l.Close()
	defer context.AfterFunc(ctx, func() { l.Close() })()
	for {
		c, err := l.Accept()
		if err == nil {
			serving.Go(func() { serve(c) })
			continue
		}
		if errors.Is(err, net.ErrClosed) && ctx.Err() == nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(250 * time.Millisecond):
			slog.Warn("could not accept a connection", "error", err)
		}
	}
}
