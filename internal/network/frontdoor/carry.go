//go:build linux

package frontdoor

import (
	"context"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/wire"
)

// maxSilence is how long a far end may leave packets unanswered. A host that dies sends no reset.
const maxSilence = 5 * time.Second

// Reach returns a connection whose far end was asked, and has taken the client of a TLS name.
type Reach func(ctx context.Context, name string, r Request) (net.Conn, error)

// Relay runs a front door that stays in the path, until ctx ends. Its connections end with it.
func Relay(ctx context.Context, listen []string, reach Reach) error {
	return serve(ctx, listen, func(c *net.TCPConn, name string, hello []byte, taken func()) error {
		_ = c.SetDeadline(time.Time{})
		r := Request{From: c.RemoteAddr().(*net.TCPAddr).AddrPort(), To: c.LocalAddr().(*net.TCPAddr).AddrPort()}
		r.Door, r.PlaneID = wire.Route(name)
		far, err := reachFor(ctx, c, func(ctx context.Context) (net.Conn, error) { return reach(ctx, name, r) })
		if err != nil {
			return err
		}
		defer far.Close()
		taken()
		carry(ctx, c, far, hello)
		return nil
	})
}

// reachFor gives up when the lobby closes the client, so that the lobby bounds the attempts too.
func reachFor(ctx context.Context, c *net.TCPConn, reach func(context.Context) (net.Conn, error)) (net.Conn, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var watching sync.WaitGroup
	watching.Go(func() {
		_ = raw.Read(func(uintptr) bool { return false }) // Takes nothing, and returns at a close or the deadline.
		cancel()
	})
	far, err := reach(ctx)
	_ = c.SetReadDeadline(time.Unix(1, 0))
	watching.Wait()
	_ = c.SetReadDeadline(time.Time{})
	return far, err
}

func carry(ctx context.Context, client *net.TCPConn, far net.Conn, hello []byte) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() {
		if tcp, ok := far.(*net.TCPConn); ok {
			awaitSilence(ctx, tcp)
		} else {
			<-ctx.Done()
		}
		_ = client.SetLinger(0) // The client must not take a cut for the end of the data.
		client.Close()
		far.Close()
	})
	if _, err := far.Write(hello); err == nil {
		tunnel.Join(client, far)
	}
}

// awaitSilence returns when the peer's host has stopped answering, or ctx ends.
// TCP_USER_TIMEOUT would also end a connection whose reader only stalls for that long.
func awaitSilence(ctx context.Context, c *net.TCPConn) {
	_ = c.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 3})
	for wait := maxSilence; pause.For(ctx, wait); {
		var info *unix.TCPInfo
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { info, _ = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) })
		}
		if info == nil {
			continue // It was closed, so ctx is about to end.
		}
		silence := time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
		if silence >= maxSilence && (info.Retransmits > 1 || info.Probes > 1) {
			return
		}
		wait = max(maxSilence-silence, time.Second/2)
	}
}
