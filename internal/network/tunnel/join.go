//go:build linux

package tunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

// Join copies bytes both ways between two connections, half-closes included, and closes both at the end. It reads a
// socket directly, so whatever a wrapper has buffered must have been forwarded first. To stop it early, close the
// stream, or if there is none, both sockets.
func Join(a, b net.Conn) {
	if _, ok := b.(*Stream); ok {
		a, b = b, a
	}
	if st, ok := a.(*Stream); ok {
		if raw := rawOf(b); raw != nil {
			st.splice(b, raw)
			return
		}
	}
	oneWay := func(to, from net.Conn) {
		if err := copyConn(to, from); err != nil {
			abort(a)
			abort(b)
		} else if half, ok := to.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
			if st, ok := from.(*Stream); ok {
				context.AfterFunc(st.ctx, func() { to.Close() }) // Once the stream is closed, nobody waits for an answer.
			}
		} else {
			to.Close()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { oneWay(a, b) })
	oneWay(b, a)
	other.Wait()
	a.Close()
	b.Close()
}

// copyConn copies until the input ends. While it waits for a socket it holds no buffer, as io.Copy would, and no pipe.
func copyConn(to, from net.Conn) error {
	raw := rawOf(from)
	if raw == nil {
		_, err := io.Copy(to, from)
		return err
	}
	var (
		c       *chunk
		n       int
		readErr error
	)
	fill := func(fd uintptr) bool {
		c = chunks.Get().(*chunk)
		if n, readErr = receive(fd, c.bytes[:]); n == 0 {
			chunks.Put(c)
			c = nil
		}
		return !errors.Is(readErr, errWouldBlock)
	}
	for {
		if err := raw.Read(fill); err != nil {
			return err
		}
		if n == 0 {
			return readErr
		}
		_, err := to.Write(c.bytes[:n])
		chunks.Put(c)
		if err != nil {
			return err
		}
	}
}
