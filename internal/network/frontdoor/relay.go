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

// maxSilence is how long a backend may leave packets unanswered. A host that dies sends no reset.
const maxSilence = 5 * time.Second

// ConnectFunc returns a connection to a backend that has agreed to take the client of a TLS name.
type ConnectFunc func(ctx context.Context, name string, r Request) (net.Conn, error)

// Relay runs a front door that stays in the data path, until ctx is canceled. Its connections are closed when it stops.
func Relay(ctx context.Context, listen []string, connect ConnectFunc) error {
	return serve(ctx, listen, func(c *net.TCPConn, name string, hello []byte, accepted func()) error {
		_ = c.SetDeadline(time.Time{})
		r := Request{From: c.RemoteAddr().(*net.TCPAddr).AddrPort(), To: c.LocalAddr().(*net.TCPAddr).AddrPort()}
		r.Door, r.PlaneID = wire.Route(name)
		backend, err := connectWhileOpen(ctx, c, func(ctx context.Context) (net.Conn, error) { return connect(ctx, name, r) })
		if err != nil {
			return err
		}
		defer backend.Close()
		accepted()
		relayConn(ctx, c, backend, hello)
		return nil
	})
}

// connectWhileOpen gives up when PendingConns closes the client, so that its limits also bound the connection attempts.
func connectWhileOpen(ctx context.Context, c *net.TCPConn, connect func(context.Context) (net.Conn, error)) (net.Conn, error) {
	raw, err := c.SyscallConn()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var watching sync.WaitGroup
	watching.Go(func() {
		_ = raw.Read(func(uintptr) bool { return false }) // Reads nothing, and returns at a close or the deadline.
		cancel()
	})
	backend, err := connect(ctx)
	_ = c.SetReadDeadline(time.Unix(1, 0))
	watching.Wait()
	_ = c.SetReadDeadline(time.Time{})
	return backend, err
}

func relayConn(ctx context.Context, client *net.TCPConn, backend net.Conn, hello []byte) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watching.Go(func() {
		if tcp, ok := backend.(*net.TCPConn); ok {
			waitForDeadPeer(ctx, tcp)
		} else {
			<-ctx.Done()
		}
		_ = client.SetLinger(0) // The client must not mistake a broken connection for the end of the data.
		client.Close()
		backend.Close()
	})
	if _, err := backend.Write(hello); err == nil {
		tunnel.Join(client, backend)
	}
}

// waitForDeadPeer returns when the peer's host has stopped answering, or ctx is canceled. TCP_USER_TIMEOUT would also
// close a connection whose reader merely stalls for that long.
func waitForDeadPeer(ctx context.Context, c *net.TCPConn) {
	_ = c.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 3})
	for wait := maxSilence; pause.For(ctx, wait); {
		var info *unix.TCPInfo
		if raw, err := c.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { info, _ = unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO) })
		}
		if info == nil {
			continue // The connection is closed, so ctx is about to be canceled.
		}
		silence := time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
		if silence >= maxSilence && (info.Retransmits > 1 || info.Probes > 1) {
			return
		}
		wait = max(maxSilence-silence, time.Second/2)
	}
}
