package httpapi

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"github.com/wetdock/wetdock/internal/network/frontdoor"
)

// pendingConns limits the connections that have presented neither a certificate nor a valid token.
type pendingConns struct {
	limiter  *frontdoor.PendingConns
	releases sync.Map // by connection, the function that exempts it from the limit
}

type releaseKey struct{}

func (p *pendingConns) add(ctx context.Context, c net.Conn) context.Context {
	raw := c
	if conn, ok := c.(*tls.Conn); ok {
		raw = conn.NetConn() // Closing it never waits for the peer.
	}
	release := sync.OnceFunc(p.limiter.Track(raw))
	p.releases.Store(c, release)
	return context.WithValue(ctx, releaseKey{}, release)
}

func (p *pendingConns) onStateChange(c net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	if release, ok := p.releases.LoadAndDelete(c); ok {
		release.(func())()
	}
}

// MarkAuthenticated exempts the request's connection from the limit, so that a flood of unauthenticated clients cannot evict it.
func MarkAuthenticated(r *http.Request) {
	if release, ok := r.Context().Value(releaseKey{}).(func()); ok {
		release()
	}
}
