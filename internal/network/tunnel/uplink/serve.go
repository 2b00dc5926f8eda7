//go:build linux

package uplink

import (
	"context"
	"fmt"
	"net"

	"github.com/wetdock/wetdock/internal/network/tunnel"
)

// serve serves a stream that the gateway opened.
func (l *Uplink) serve(st *tunnel.Stream) {
	if l.config.Policy == nil {
		st.Refuse("this is the cluster's router, which is not a node")
		return
	}
	switch st.Kind {
	case tunnel.KindDial:
		c, err := l.config.Policy().dial(st.Context(), st.Target)
		if err != nil {
			l.metrics.dialsFailed.Inc()
			st.Refuse(fmt.Sprintf("cannot connect to %s: %v", st.Target, cause(err)))
			return
		}
		st.Accept()
		tunnel.Join(st, c)
	case tunnel.KindControl:
		l.control.offer(st)
	default:
		st.Refuse(fmt.Sprintf("agent %s serves no streams of kind %d", l.config.Version, st.Kind))
	}
}

type controlListener struct {
	streams chan *tunnel.Stream
	ctx     context.Context // canceled by Close
	cancel  context.CancelFunc
}

func newControlListener() *controlListener {
	c := &controlListener{streams: make(chan *tunnel.Stream)}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *controlListener) offer(st *tunnel.Stream) {
	select {
	case c.streams <- st:
	case <-st.Context().Done():
		st.Close()
	case <-c.ctx.Done():
		st.Refuse("the agent takes no more requests")
	}
}

func (c *controlListener) Accept() (net.Conn, error) {
	select {
	case st := <-c.streams:
		st.Accept()
		return st, nil
	case <-c.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (c *controlListener) Close() error {
	c.cancel()
	return nil
}

func (*controlListener) Addr() net.Addr { return &net.UnixAddr{Net: "tunnel", Name: "control"} }
