//go:build linux

package tunnel

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// lastWords is how long one direction may take to pass on what it holds, once the other has broken off.
const lastWords = 30 * time.Second

// sink is the socket that a stream is joined to. The stream's lock guards it.
type sink struct {
	conn net.Conn
	raw  syscall.RawConn

	drainer  sync.WaitGroup
	draining bool // a goroutine waits for room in the socket
	pumped   bool // the socket's input has ended
	done     bool // its output has ended, or failed
	failed   bool
	widened  bool
}

func (k *sink) windDown() {
	_ = k.conn.SetReadDeadline(longAgo)
	_ = k.conn.SetWriteDeadline(time.Now().Add(lastWords))
}

// splice is Join for a stream and a socket. It needs no goroutine but the caller's while the socket keeps up.
func (st *Stream) splice(c net.Conn, raw syscall.RawConn) {
	k := &sink{conn: c, raw: raw}
	st.mu.Lock()
	st.sink = k
	if st.ctx.Err() != nil {
		k.windDown()
	}
	st.deliver(nil)
	st.mu.Unlock()

	switch orderly, gone := st.pump(raw); {
	case orderly && gone:
		st.Close()
	case orderly:
		_ = st.CloseWrite()
		st.mu.Lock()
		k.pumped = true
		done := k.done
		st.mu.Unlock()
		if !done {
			// A client that is gone for good must not hold the stream for as long as a hung server does.
			_ = raw.Read(hungUp)
		}
	}
	if st.ctx.Err() != nil {
		k.drainer.Wait() // Frames are ignored from now on, so no other drainer starts.
	}

	st.mu.Lock()
	st.sink = nil
	whole := k.done
	if k.failed {
		st.writeDeadline.set(time.Time{})
	}
	st.mu.Unlock()
	st.Refuse("the connection was cut") // Says nothing if both directions have ended.
	if whole {
		c.Close()
	} else {
		abort(c)
	}
	k.drainer.Wait()
}

// pump sends what the socket gives, and tells whether that ended in good order, and if the socket takes no more either.
func (st *Stream) pump(raw syscall.RawConn) (orderly, gone bool) {
	late := st.writeDeadline.done()
	_ = raw.Read(func(fd uintptr) bool {
		for {
			n, err := st.sendFrame(late, func(room []byte) (int, error) { return receive(fd, room) })
			if n == 0 {
				orderly = err == nil
				gone = orderly && hungUp(fd)
				return !errors.Is(err, errWouldBlock)
			}
		}
	})
	return orderly, gone
}

// deliver passes on p, after the backlog, and keeps what finds no room. It needs st.mu.
func (st *Stream) deliver(p []byte) {
	k := st.sink
	if k == nil {
		st.backlog.push(p)
		signal(st.readable)
		return
	}
	if len(p) > 0 || !st.backlog.empty() || st.gotFin {
		if err := k.raw.Control(func(fd uintptr) { st.pour(k, fd, p) }); err != nil {
			k.failed, k.done = true, true
		}
	}
	if !st.backlog.empty() && !k.draining {
		k.draining = true
		if u, ok := k.conn.(*net.UnixConn); ok && !k.widened && st.window.size >= busyWindow {
			// Unlike TCP, a Unix socket does not grow its buffer, and what misses it is copied twice.
			k.widened = true
			_ = u.SetWriteBuffer(busyWindow)
		}
		k.drainer.Go(func() { st.drain(k) })
	}
}

// pour writes the backlog and then p, as far as the socket has room. It needs st.mu.
func (st *Stream) pour(k *sink, fd uintptr, p []byte) {
	var total int
	write := func(p []byte) int {
		n := len(p) // Once the socket takes no more, data is dropped; what it has still to say is carried.
		if !k.failed {
			var err error
			if n, err = transmit(fd, p); err != nil {
				k.failed, n = true, len(p)
				st.writeDeadline.set(time.Now().Add(lastWords))
			}
		}
		total += n
		return n
	}
	for !st.backlog.empty() {
		front := st.backlog.front()
		n := write(front)
		if st.backlog.drop(n); n < len(front) {
			break
		}
	}
	if st.backlog.empty() && len(p) > 0 {
		p = p[write(p):]
	}
	st.backlog.push(p)
	st.consumed(total)
	if k.draining && st.backlog.empty() && st.gotFin {
		_ = k.conn.SetWriteDeadline(longAgo) // The drainer has nothing left to wait for.
	}

	if ended := k.failed || st.gotFin && st.backlog.empty(); k.done || !ended {
		return
	}
	k.done = true
	if k.pumped {
		_ = k.conn.SetReadDeadline(longAgo)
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
		st.pour(k, fd, nil)
		k.draining = !st.backlog.empty()
		return !k.draining
	})
}
