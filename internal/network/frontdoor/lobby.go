//go:build linux

package frontdoor

import (
	"container/list"
	"net"
	"net/netip"
	"sync"
)

// Lobby bounds the connections of strangers. When it is full, the oldest connection of the source that has
// the most is closed. Refusing newcomers instead would let idle connections lock everyone else out.
type Lobby struct {
	total, perSource int

	mu      sync.Mutex
	count   int
	entered uint64
	sources map[netip.Prefix]*list.List // of *guest, oldest first
}

type guest struct {
	conn   net.Conn
	source netip.Prefix
	place  *list.Element // nil once it has left
	number uint64
}

// NewLobby has room for total connections, and for perSource from one IPv4 address or IPv6 /64.
func NewLobby(total, perSource int) *Lobby {
	return &Lobby{total: total, perSource: perSource, sources: map[netip.Prefix]*list.List{}}
}

// Enter counts c until leave is called.
func (l *Lobby) Enter(c net.Conn) (leave func()) {
	g := &guest{conn: c, source: sourceOf(c.RemoteAddr())}
	if evicted := l.add(g); evicted != nil {
		evicted.conn.Close()
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(g)
	}
}

func (l *Lobby) add(g *guest) (evicted *guest) {
	l.mu.Lock()
	defer l.mu.Unlock()
	same := l.sources[g.source]
	if same == nil {
		same = list.New()
		l.sources[g.source] = same
	}
	l.count++
	l.entered++
	g.place, g.number = same.PushBack(g), l.entered
	switch {
	case same.Len() > l.perSource:
		evicted = oldest(same)
	case l.count > l.total:
		most := same
		for _, other := range l.sources {
			if other.Len() > most.Len() || other.Len() == most.Len() && oldest(other).number < oldest(most).number {
				most = other
			}
		}
		evicted = oldest(most)
	default:
		return nil
	}
	l.remove(evicted)
	return evicted
}

func oldest(guests *list.List) *guest { return guests.Front().Value.(*guest) }

func (l *Lobby) remove(g *guest) {
	if g.place == nil {
		return
	}
	same := l.sources[g.source]
	if same.Remove(g.place); same.Len() == 0 {
		delete(l.sources, g.source)
	}
	g.place = nil
	l.count--
}

func sourceOf(a net.Addr) netip.Prefix {
	tcp, _ := a.(*net.TCPAddr)
	addr := tcp.AddrPort().Addr().Unmap()
	source, _ := addr.Prefix(min(addr.BitLen(), 64))
	return source
}
