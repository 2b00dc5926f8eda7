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

// carryPeers stands in on loopback for the other members' etcds.
func (m *member) carryPeers(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	for peer := range wire.MaxMembers {
		if peer != m.order.Load().Member {
			g.Go(func() error { return m.standIn(ctx, peer) })
		}
	}
	return g.Wait()
}

func (m *member) standIn(ctx context.Context, peer int) error {
	l, err := (&net.ListenConfig{KeepAlive: -1}).Listen(ctx, "tcp", plane.PeerAddress(peer))
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { l.Close() })()
	var carrying sync.WaitGroup
	defer carrying.Wait()
	var lost atomic.Bool // etcd tries ten times a second, and only a change is worth a line.
	for {
		local, err := l.Accept()
		if err != nil {
			if !pause.For(ctx, 100*time.Millisecond) {
				return nil
			}
			continue
		}
		carrying.Go(func() {
			defer local.Close()
			remote, err := m.dialPeer(ctx, peer)
			if err != nil {
				if !lost.Swap(true) && ctx.Err() == nil {
					slog.Warn("cannot reach another member's etcd", "member", peer, "error", err)
				}
				return
			}
			if lost.Swap(false) {
				slog.Info("reached another member's etcd", "member", peer)
			}
			join(ctx, local, remote)
		})
	}
}

func (m *member) dialPeer(ctx context.Context, peer int) (net.Conn, error) {
	order := m.order.Load()
	address, ok := order.Peers[peer]
	if !ok {
		return nil, fmt.Errorf("the order has no address of member %d", peer)
	}
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	c := Client{PlaneID: order.Description.ID, TLS: order.toPeers, Dial: func(ctx context.Context) (net.Conn, error) {
		conn, err := (&net.Dialer{KeepAliveConfig: keepAlive}).DialContext(ctx, "tcp", address)
		if err == nil {
			beImpatient(conn)
		}
		return conn, err
	}}
	return c.upgrade(ctx, routePeer, nil, strconv.Itoa(order.Member), strconv.Itoa(peer))
}

// servePeer leads another member's etcd to this one's.
func (m *member) servePeer(w http.ResponseWriter, r *http.Request) error {
	order := m.order.Load()
	from, err := strconv.Atoi(r.PathValue("from"))
	// One that is left out may hold data from before a restore, which etcd would take for its own cluster's.
	if _, listed := order.Peers[from]; err != nil || !listed || r.PathValue("to") != strconv.Itoa(order.Member) {
		return refuse(http.StatusForbidden, fmt.Errorf("this is member %d, and its order does not name the caller as a peer", order.Member))
	}
	local, err := (&net.Dialer{KeepAlive: -1}).DialContext(r.Context(), "tcp", plane.PeerAddress(order.Member))
	if err != nil {
		return refuse(http.StatusServiceUnavailable, fmt.Errorf("the etcd of member %d does not run", order.Member))
	}
	defer local.Close()
	remote, err := takeOver(w, r)
	if err != nil {
		return err
	}
	if conn, ok := remote.Conn.(*tls.Conn); ok {
		beImpatient(conn.NetConn())
	}
	join(r.Context(), local, remote)
	return nil
}

// beImpatient ends a busy connection to a dead host, which the kernel would retry for a quarter of an hour.
func beImpatient(conn net.Conn) {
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

// join carries bytes between two connections until they or ctx end.
func join(ctx context.Context, a, b net.Conn) {
	defer context.AfterFunc(ctx, func() {
		a.Close()
		b.Close()
	})()
	tunnel.Join(a, b)
}
