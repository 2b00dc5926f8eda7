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

// Gate decides whether to take a client. If it cannot say at once, it calls wait, so that the front door asks others
// meanwhile. Then ctx ends when one of those has taken the client. With a yes, it may give the Conn's Onward.
type Gate func(ctx context.Context, r Request, wait func()) (onward net.Conn, ok bool)

// ListenRelayed receives the clients that front doors relay to a TCP address, and that gate takes. Each is a *Conn.
func ListenRelayed(address string, gate Gate) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	socket, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("listen for front doors: %w", err)
	}
	lobby := NewLobby(4*maxWaiting, maxWaiting) // A source is a front door.
	return listenOn(socket, socket.Addr(), func(ctx context.Context, c net.Conn) (*Conn, error) {
		defer lobby.Enter(c)()
		return takeRelayed(ctx, c.(*net.TCPConn), gate)
	}), nil
}

func takeRelayed(ctx context.Context, c *net.TCPConn, gate Gate) (*Conn, error) {
	say := func(answer byte) { _, _ = c.Write([]byte{answer}) } // A failure shows in the read.
	_ = c.SetReadDeadline(time.Now().Add(helloTimeout))
	r, err := readRequest(c)
	if errors.Is(err, errVersion) {
		say(answerVersion)
	}
	if err != nil {
		return nil, err
	}
	_ = c.SetReadDeadline(time.Time{})

	// The front door's next word is the client's first byte, or it hangs up because another was quicker.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	first, read := make([]byte, 1), make(chan error, 1)
	go func() {
		_, err := io.ReadFull(c, first)
		cancel()
		read <- err
	}()
	onward, ok := gate(ctx, r, func() { say(answerWait) })
	if !ok {
		say(answerNo)
		c.Close()
		<-read
		return nil, fmt.Errorf("a client of door %.32q was not taken", r.Door)
	}
	_ = c.SetReadDeadline(time.Now().Add(helloTimeout))
	say(answerYes)
	client := &Conn{TCPConn: c, Door: r.Door, Onward: onward, hello: first, from: net.TCPAddrFromAddrPort(r.From), to: net.TCPAddrFromAddrPort(r.To)}
	if err := <-read; err != nil {
		client.discard()
		return nil, err
	}
	_ = c.SetReadDeadline(time.Time{})
	return client, nil
}
