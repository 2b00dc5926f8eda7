package endpoint

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"github.com/wetdock/wetdock/internal/network/frontdoor"
)

// strangers bounds the connections that have shown neither a certificate nor a good token.
type strangers struct {
	lobby  *frontdoor.Lobby
	inside sync.Map // the function that leaves the lobby, by connection
}

type leaveKey struct{}

func (s *strangers) enter(ctx context.Context, c net.Conn) context.Context {
	raw := c
	if conn, ok := c.(*tls.Conn); ok {
		raw = conn.NetConn() // Closing it never waits for the peer.
	}
	leave := sync.OnceFunc(s.lobby.Enter(raw))
	s.inside.Store(c, leave)
	return context.WithValue(ctx, leaveKey{}, leave)
}

func (s *strangers) follow(c net.Conn, state http.ConnState) {
	if state != http.StateClosed {
		return
	}
	if leave, ok := s.inside.LoadAndDelete(c); ok {
		leave.(func())()
	}
}

// recognise keeps a flood of strangers from pushing this request's connection out.
func recognise(r *http.Request) {
	if leave, ok := r.Context().Value(leaveKey{}).(func()); ok {
		leave()
	}
}
