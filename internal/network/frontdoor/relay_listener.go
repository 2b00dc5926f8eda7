//go:build linux

package frontdoor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Gate decides whether to take a client. If it cannot decide at once, it calls wait, so that the front door asks other
// backends meanwhile; ctx is canceled if one of those takes the client. With ok, it may return the Conn's Upstream.
type Gate func(ctx context.Context, r Request, wait func()) (upstream net.Conn, ok bool)

// ListenRelayed receives the clients that front doors relay to a TCP address, and that gate takes. Each is a *Conn.
func ListenRelayed(address string, gate Gate) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	socket, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen for front doors: %w", err)
	}
	pending := NewPendingConns(4*maxWaiting, maxWaiting) // A source is a front door.
	return listenOn(socket, socket.Addr(), func(ctx context.Context, c net.Conn) (*Conn, error) {
		defer pending.Track(c)()
		return receiveRelayed(ctx, c.(*net.TCPConn), gate)
	}), nil
}

func receiveRelayed(ctx context.Context, c *net.TCPConn, gate Gate) (*Conn, error) {
	reply := func(answer byte) { _, _ = c.Write([]byte{answer}) } // A failure shows in the read.
	_ = c.SetReadDeadline(time.Now().Add(helloTimeout))
	r, err := readRequest(c)
	if errors.Is(err, errVersion) {
		reply(answerVersion)
	}
	if err != nil {
		return nil, err
	}
	_ = c.SetReadDeadline(time.Time{})

	// The front door next sends the client's first byte, or hangs up because another backend was quicker.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	first, read := make([]byte, 1), make(chan error, 1)
	go func() {
		_, err := io.ReadFull(c, first)
		cancel()
		read <- err
	}()
	upstream, ok := gate(ctx, r, func() { reply(answerWait) })
	if !ok {
		reply(answerNo)
		c.Close()
		<-read
		return nil, fmt.Errorf("a client of door %.32q was not taken", r.Door)
	}
	_ = c.SetReadDeadline(time.Now().Add(helloTimeout))
	reply(answerYes)
	client := &Conn{
		TCPConn: c, Door: r.Door, Upstream: upstream, hello: first, from: net.TCPAddrFromAddrPort(r.From), to: net.TCPAddrFromAddrPort(r.To),
	}
	if err := <-read; err != nil {
		client.discard()
		return nil, err
	}
	_ = c.SetReadDeadline(time.Time{})
	return client, nil
}
