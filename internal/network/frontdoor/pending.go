//go:build linux

package frontdoor

import (
	"container/list"
	"net"
	"net/netip"
	"sync"
)

// PendingConns bounds the connections of unauthenticated clients. When it is full, the oldest connection of the source that has
// the most is closed. Refusing newcomers instead would let idle connections lock everyone else out.
type PendingConns struct {
	total, perSource int

	mu         sync.Mutex
	count      int
	lastNumber uint64
	sources    map[netip.Prefix]*list.List // of *pendingConn, oldest first
}

type pendingConn struct {
	conn    net.Conn
	source  netip.Prefix
	element *list.Element // nil once it is removed
	number  uint64
}

// NewPendingConns allows total connections, and perSource from one IPv4 address or IPv6 /64.
func NewPendingConns(total, perSource int) *PendingConns {
	return &PendingConns{total: total, perSource: perSource, sources: map[netip.Prefix]*list.List{}}
}

// Track counts c until release is called.
func (l *PendingConns) Track(c net.Conn) (release func()) {
	g := &pendingConn{conn: c, source: sourceOf(c.RemoteAddr())}
	if evicted := l.add(g); evicted != nil {
		evicted.conn.Close()
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(g)
	}
}

func (l *PendingConns) add(g *pendingConn) (evicted *pendingConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	same := l.sources[g.source]
	if same == nil {
		same = list.New()
		l.sources[g.source] = same
	}
	l.count++
	l.lastNumber++
	g.element, g.number = same.PushBack(g), l.lastNumber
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

func oldest(conns *list.List) *pendingConn { return conns.Front().Value.(*pendingConn) }

func (l *PendingConns) remove(g *pendingConn) {
	if g.element == nil {
		return
	}
	same := l.sources[g.source]
	same.Remove(g.element)
	if same.Len() == 0 {
		delete(l.sources, g.source)
	}
	g.element = nil
	l.count--
}

func sourceOf(a net.Addr) netip.Prefix {
	tcp, _ := a.(*net.TCPAddr)
	addr := tcp.AddrPort().Addr().Unmap()
	source, _ := addr.Prefix(min(addr.BitLen(), 64))
	return source
}
