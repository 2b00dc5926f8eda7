//go:build linux

package tunnel

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// drainTimeout is how long one direction may take to forward what it holds, once the other has failed.
const drainTimeout = 30 * time.Second

// sink is the socket that a stream is joined to. The stream's lock guards it.
type sink struct {
	conn net.Conn
	raw  syscall.RawConn

	drainer     sync.WaitGroup
	draining    bool // a goroutine waits for room in the socket
	inputDone   bool // the socket's input has ended
	done        bool // its output has ended, or failed
	failed      bool
	bufferGrown bool
}

func (k *sink) beginShutdown() {
	_ = k.conn.SetReadDeadline(pastDeadline)
	_ = k.conn.SetWriteDeadline(time.Now().Add(drainTimeout))
}

// splice is Join for a stream and a socket. It needs no goroutine but the caller's while the socket keeps up.
func (st *Stream) splice(c net.Conn, raw syscall.RawConn) {
	k := &sink{conn: c, raw: raw}
	st.mu.Lock()
	st.sink = k
	if st.ctx.Err() != nil {
		k.beginShutdown()
	}
	st.deliver(nil)
	st.mu.Unlock()

	switch clean, hungUpToo := st.sendFromSocket(raw); {
	case clean && hungUpToo:
		st.Close()
	case clean:
		_ = st.CloseWrite()
		st.mu.Lock()
		k.inputDone = true
		done := k.done
		st.mu.Unlock()
		if !done {
			// A client that has disconnected must not hold the stream for as long as a hung server does.
			_ = raw.Read(hungUp)
		}
	}
	if st.ctx.Err() != nil {
		k.drainer.Wait() // Frames are ignored from now on, so no other drainer starts.
	}

	st.mu.Lock()
	st.sink = nil
	complete := k.done
	if k.failed {
		st.writeDeadline.set(time.Time{})
	}
	st.mu.Unlock()
	st.Refuse("the connection was cut") // Sends nothing if both directions have ended.
	if complete {
		c.Close()
	} else {
		abort(c)
	}
	k.drainer.Wait()
}

// sendFromSocket sends the socket's input. It reports whether the input ended cleanly, and whether the socket takes no
// more output either.
func (st *Stream) sendFromSocket(raw syscall.RawConn) (clean, hungUpToo bool) {
	expired := st.writeDeadline.done()
	_ = raw.Read(func(fd uintptr) bool {
		for {
			n, err := st.sendFrame(expired, func(room []byte) (int, error) { return receive(fd, room) })
			if n == 0 {
				clean = err == nil
				hungUpToo = clean && hungUp(fd)
				return !errors.Is(err, errWouldBlock)
			}
		}
	})
	return clean, hungUpToo
}

// deliver forwards the backlog and then p, and buffers what finds no room. The caller holds st.mu.
func (st *Stream) deliver(p []byte) {
	k := st.sink
	if k == nil {
		st.backlog.push(p)
		signal(st.readable)
		return
	}
	if len(p) > 0 || !st.backlog.empty() || st.gotFin {
		if err := k.raw.Control(func(fd uintptr) { st.flushToSocket(k, fd, p) }); err != nil {
			k.failed, k.done = true, true
		}
	}
	if !st.backlog.empty() && !k.draining {
		k.draining = true
		if u, ok := k.conn.(*net.UnixConn); ok && !k.bufferGrown && st.window.size >= busyWindow {
			// Unlike TCP, a Unix socket does not grow its buffer, and data that does not fit is copied twice.
			k.bufferGrown = true
			_ = u.SetWriteBuffer(busyWindow)
		}
		k.drainer.Go(func() { st.drain(k) })
	}
}

// flushToSocket writes the backlog and then p, as far as the socket has room. The caller holds st.mu.
func (st *Stream) flushToSocket(k *sink, fd uintptr, p []byte) {
	var total int
	write := func(p []byte) int {
		n := len(p) // Once the socket takes no more, data is dropped; its remaining input is still forwarded.
		if !k.failed {
			var err error
			if n, err = transmit(fd, p); err != nil {
				k.failed, n = true, len(p)
				st.writeDeadline.set(time.Now().Add(drainTimeout))
			}
		}
		total += n
		return n
	}
	for !st.backlog.empty() {
		front := st.backlog.front()
		n := write(front)
		st.backlog.drop(n)
		if n < len(front) {
			break
		}
	}
	if st.backlog.empty() && len(p) > 0 {
		p = p[write(p):]
	}
	st.backlog.push(p)
	st.consumed(total)
	if k.draining && st.backlog.empty() && st.gotFin {
		_ = k.conn.SetWriteDeadline(pastDeadline) // The drainer has nothing left to wait for.
	}

	if ended := k.failed || st.gotFin && st.backlog.empty(); k.done || !ended {
		return
	}
	k.done = true
	if k.inputDone {
		_ = k.conn.SetReadDeadline(pastDeadline)
	} else {
		_ = syscall.Shutdown(int(fd), syscall.SHUT_WR)
	}
}

func (st *Stream) drain(k *sink) {
	_ = k.raw.Write(func(fd uintptr) bool {
		st.mu.Lock()
		defer st.mu.Unlock()
		if st.sink != k {
			return true
		}
		st.flushToSocket(k, fd, nil)
		k.draining = !st.backlog.empty()
		return !k.draining
	})
}
