// Package hostdns lets local machines resolve names as the host does, even where the host's resolver listens on loopback.
package hostdns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	maxConnections = 256
	maxQueryBytes  = 4096
)

// Serve answers over UDP and TCP until ctx is canceled. The host need not hold the address yet.
func Serve(ctx context.Context, addr netip.AddrPort) error {
	return serve(ctx, addr, newResolver(addr, "/etc/hosts", "/etc/resolv.conf"))
}

func serve(ctx context.Context, addr netip.AddrPort, r *resolver) error {
	if !addr.Addr().Is4() {
		return fmt.Errorf("cannot answer DNS on %s: it is not an IPv4 address", addr)
	}
	lc := net.ListenConfig{Control: freeBind}
	packets, err := lc.ListenPacket(ctx, "udp4", addr.String())
	if err != nil {
		return fmt.Errorf("listen for DNS: %w", err)
	}
	defer packets.Close()
	listener, err := lc.Listen(ctx, "tcp4", addr.String())
	if err != nil {
		return fmt.Errorf("listen for DNS: %w", err)
	}
	defer listener.Close()

	g, ctx := errgroup.WithContext(ctx)
	handler := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) { reply(ctx, r, w, query) })
	g.Go(func() error {
		return run(ctx, &dns.Server{PacketConn: packets, Handler: handler, UDPSize: maxQueryBytes})
	})
	g.Go(func() error {
		return run(ctx, &dns.Server{Listener: netutil.LimitListener(listener, maxConnections), Handler: handler})
	})
	return g.Wait()
}

func run(ctx context.Context, server *dns.Server) error {
	started, done := make(chan struct{}), make(chan error, 1)
	server.NotifyStartedFunc = func() { close(started) }
	go func() { done <- server.ActivateAndServe() }()
	select {
	case err := <-done:
		return err
	case <-started: // Only a server that has started can be shut down.
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.Join(server.Shutdown(), <-done)
	}
}

func reply(ctx context.Context, r *resolver, w dns.ResponseWriter, query *dns.Msg) {
	network := w.RemoteAddr().Network()
	client, _ := netip.ParseAddrPort(w.RemoteAddr().String())
	answer := r.resolve(ctx, network, client.Addr(), query)
	if network == "udp" {
		size := dns.MinMsgSize
		if opt := query.IsEdns0(); opt != nil {
			size = int(opt.UDPSize())
		}
		answer.Truncate(size)
	} else {
		answer.Compress = true
	}
	_ = w.WriteMsg(answer) // A client that gets no answer retries.
}

func freeBind(_, _ string, c syscall.RawConn) (err error) {
	controlErr := c.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1) })
	return errors.Join(controlErr, err)
}
