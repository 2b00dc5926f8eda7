package member

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire"
)

// peerTimeout is how long another member may take to accept a connection, or to acknowledge what it was sent.
const peerTimeout = 4 * time.Second

// proxyPeers listens on loopback for each other member, and forwards connections to that member's etcd.
func (m *member) proxyPeers(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	for peer := range wire.MaxMembers {
		if peer != m.desired.Load().Member {
			g.Go(func() error { return m.proxyPeer(ctx, peer) })
		}
	}
	return g.Wait()
}

func (m *member) proxyPeer(ctx context.Context, peer int) error {
	l, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", plane.PeerAddress(peer))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { l.Close() })()
	var wg sync.WaitGroup
	defer wg.Wait()
	var unreachable atomic.Bool // etcd retries ten times a second, so only a change is logged.
	for {
		local, err := l.Accept()
		if err != nil {
			if !pause.For(ctx, 100*time.Millisecond) {
				return nil
			}
			continue
		}
		wg.Go(func() {
			defer local.Close()
			remote, err := m.dialPeer(ctx, peer)
			if err != nil {
				if !unreachable.Swap(true) && ctx.Err() == nil {
					slog.Warn("cannot reach another member's etcd", "member", peer, "error", err)
				}
				return
			}
			if unreachable.Swap(false) {
				slog.Info("reached another member's etcd", "member", peer)
			}
			join(ctx, local, remote)
		})
	}
}

func (m *member) dialPeer(ctx context.Context, peer int) (net.Conn, error) {
	desired := m.desired.Load()
	address, ok := desired.Peers[peer]
	if !ok {
		return nil, fmt.Errorf("the desired state has no address of member %d", peer)
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	c := Client{PlaneID: desired.Description.ID, TLS: desired.toPeers, Dial: func(ctx context.Context) (net.Conn, error) {
		conn, err := (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext(ctx, "tcp", address)
		if err == nil {
			setUserTimeout(conn)
		}
		return conn, err
	}}
	return c.upgrade(ctx, routePeer, nil, strconv.Itoa(desired.Member), strconv.Itoa(peer))
}

// servePeer connects another member's etcd to this member's etcd.
func (m *member) servePeer(w http.ResponseWriter, r *http.Request) error {
	desired := m.desired.Load()
	from, err := strconv.Atoi(r.PathValue("from"))
	// A member that is not listed may hold data from before a restore, which etcd would mistake for its own cluster's.
	if _, listed := desired.Peers[from]; err != nil || !listed || r.PathValue("to") != strconv.Itoa(desired.Member) {
		return refuse(http.StatusForbidden, fmt.Errorf("this is member %d, and its order does not name the caller as a peer", desired.Member))
	}
	local, err := (&net.Dialer{KeepAlive: -1}).DialContext(r.Context(), "tcp", plane.PeerAddress(desired.Member))
	if err != nil {
		return refuse(http.StatusServiceUnavailable, fmt.Errorf("the etcd of member %d does not run", desired.Member))
	}
	defer local.Close()
	remote, err := hijack(w, r)
	if err != nil {
		return err
	}
	if conn, ok := remote.Conn.(*tls.Conn); ok {
		setUserTimeout(conn.NetConn())
	}
	join(r.Context(), local, remote)
	return nil
}

// setUserTimeout makes a busy connection to a dead host fail soon. The kernel would otherwise retry for a quarter of an hour.
func setUserTimeout(conn net.Conn) {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return
	}
	if raw, err := tcp.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // It fails only for a closed socket.
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(peerTimeout.Milliseconds()))
		})
	}
}

// join copies bytes between two connections until they close or ctx is cancelled.
func join(ctx context.Context, a, b net.Conn) {
	defer context.AfterFunc(ctx, func() {
		a.Close()
		b.Close()
	})()
	tunnel.Join(a, b)
}
