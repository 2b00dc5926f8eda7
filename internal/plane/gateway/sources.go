//go:build linux

package gateway

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/network/frontdoor"
)

// Explaining a refusal costs a TLS handshake. Above this rate, refused clients get only the TLS alert.
const explanationsPerSecond, explanationsBurst = 20, 100

// accessDenied is the fatal TLS alert.
var accessDenied = []byte{21, 3, 3, 0, 2, 2, 49}

// admits reports whether a connection between these addresses may lead to the API server.
func (r *routes) admits(from, to netip.Addr) bool {
	// The service connects from loopback. Any other client on its host is the operator, or was put there by the operator.
	oneHost := r.DoorAddress == ""
	if len(r.APISources) == 0 || from.IsLoopback() || oneHost && from == to {
		return true
	}
	// A local machine and its pods reach the host from the machine's address, which no other cluster's router
	// forwards. In a host cluster, that address may belong to anyone.
	if m := r.owner(from); oneHost && m != nil && m.Address == from {
		return true
	}
	return slices.ContainsFunc(r.APISources, func(p netip.Prefix) bool { return p.Contains(from) })
}

// callers are the API's clients that came through the front door.
type callers struct {
	mu   sync.Mutex
	open map[*caller]bool
}

type caller struct {
	from, to   netip.Addr
	disconnect context.CancelFunc
}

func (t *callers) add(c *caller) (remove func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.open[c] = true
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.open, c)
	}
}

// disconnectDenied disconnects the callers that r does not admit. Call it once new callers are checked against r.
func (t *callers) disconnectDenied(r *routes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for c := range t.open {
		if !r.admits(c.from, c.to) {
			c.disconnect()
		}
	}
}

func (g *gateway) serveClient(ctx context.Context, conn *frontdoor.Conn) {
	admitted, disconnect := context.WithCancel(ctx)
	defer disconnect()
	c := &caller{from: addrOf(conn.RemoteAddr()), to: addrOf(conn.LocalAddr()), disconnect: disconnect}
	defer g.callers.add(c)()
	if conn.Upstream != nil {
		defer conn.Upstream.Close()
	}
	if r := g.routes.Load(); !r.admits(c.from, c.to) {
		g.refuseClient(ctx, conn, r)
		return
	}
	defer g.clients.Track(conn)()
	defer g.api.clients.add(disconnect)()
	g.proxyToAPI(admitted, conn.TCPConn, conn.Upstream, conn.TakeHello())
}

// refuseClient answers with the API server's certificate, so that kubectl can show the reason. It ignores the request's content.
func (g *gateway) refuseClient(ctx context.Context, conn net.Conn, r *routes) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	g.metrics.apiRefused.Inc()
	_ = conn.SetDeadline(time.Now().Add(handshakeTimeout))
	if !g.explanations.Allow() {
		_, _ = conn.Write(accessDenied)
		return
	}
	pair, err := tls.LoadX509KeyPair(r.APIServing.Cert, r.APIServing.Key)
	if err != nil {
		_, _ = conn.Write(accessDenied)
		return
	}
	secure := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{pair}, SessionTicketsDisabled: true})
	// A client would treat a response that arrives before its request as a connection error.
	if _, err := secure.Read(make([]byte, 1)); err != nil {
		return
	}
	// client-go shows plain text where it ignores a Status, as in discovery.
	reason := fmt.Sprintf("this cluster takes API requests only from its source ranges, and your address %v is in none of them; "+
		"to see or change them, run wetdock cluster restrict", addrOf(conn.RemoteAddr()))
	fmt.Fprintf(secure, "HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		len(reason), reason)
	// Closing with unread input would reset the connection, and the response would be lost.
	_, _ = io.CopyN(io.Discard, secure, 4<<20)
}

func addrOf(a net.Addr) netip.Addr {
	tcp, _ := a.(*net.TCPAddr)
	return plainAddr(tcp.AddrPort())
}

func plainAddr(a netip.AddrPort) netip.Addr { return a.Addr().Unmap().WithZone("") }
