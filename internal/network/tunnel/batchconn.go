//go:build linux

package tunnel

import (
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// batchSize holds a whole frame with its TLS overhead.
	batchSize = maxFrame + 4<<10
	// maxBatch is reached only if the peer makes TLS send answers that the peer does not read.
	maxBatch = 4 * maxQueued
	// maxHandshake is all that a peer may send before it is admitted.
	maxHandshake = 32 << 10
)

// batches are held only while they hold data, so an idle session has none.
var batches = sync.Pool{New: func() any { return new([batchSize]byte) }}

// batchConn is the connection under TLS, which alone would make a system call for each record of 16 KiB. Once batching
// has begun, it reads many records at a time, and gathers writes until they are flushed.
type batchConn struct {
	net.Conn
	raw            syscall.RawConn // nil if Conn is not a socket
	batching       bool
	long           bool        // whether tuneForRoundTrip last found a long round trip
	handshakeBytes int         // bytes read before batching began
	received       atomic.Bool // set by each read

	in struct {
		batch *[batchSize]byte
		rest  []byte
		err   error
		fill  func(fd uintptr) bool
	}

	mu       sync.Mutex
	gathered outgoing

	// Only the holder of the writer's turn flushes.
	out struct {
		outgoing
		err  error
		push func(fd uintptr) bool
		try  func(fd uintptr)
	}
}

type outgoing struct {
	batch *[batchSize]byte
	rest  []byte
}

func (w *batchConn) beginBatching() {
	w.batching = true
	w.raw = rawOf(w.Conn)
	if w.raw == nil {
		return
	}
	// Bound once, so that no call allocates.
	w.in.fill = w.fill
	w.out.push = w.push
	w.out.try = func(fd uintptr) { w.push(fd) }
}

// tuneForRoundTrip shortens the kernel's send queue on a high-latency link, where a small frame would wait there behind
// megabytes. On a low-latency link the windows keep the queue short, and a limit would only cost wake-ups.
func (w *batchConn) tuneForRoundTrip(roundTrip time.Duration) {
	long := roundTrip > 2*time.Millisecond
	if w.raw == nil || long == w.long {
		return
	}
	limit := 0
	w.long = long
	if long {
		limit = 2 * maxFrame
	}
	_ = w.raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, limit) })
}

func (w *batchConn) Read(p []byte) (int, error) {
	if w.raw == nil {
		return w.readDirectly(p)
	}
	in := &w.in
	if in.batch == nil {
		if err := w.raw.Read(in.fill); err != nil {
			return 0, err
		}
		if in.err != nil {
			return 0, in.err
		}
		w.received.Store(true)
	}
	n := copy(p, in.rest)
	in.rest = in.rest[n:]
	if len(in.rest) == 0 {
		batches.Put(in.batch)
		in.batch, in.rest = nil, nil
	}
	return n, nil
}

func (w *batchConn) readDirectly(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	w.received.Store(true)
	if !w.batching {
		w.handshakeBytes += n
		if w.handshakeBytes > maxHandshake {
			return 0, protocolError("its handshake is longer than %d bytes", maxHandshake)
		}
	}
	return n, err
}

func (w *batchConn) fill(fd uintptr) bool {
	batch := batches.Get().(*[batchSize]byte)
	n, err := receive(fd, batch[:])
	if n > 0 {
		w.in.batch, w.in.rest = batch, batch[:n]
		return true
	}
	batches.Put(batch)
	if errors.Is(err, errWouldBlock) {
		return false
	}
	w.in.err = err
	if err == nil {
		w.in.err = io.EOF
	}
	return true
}

// hasUnread reports whether bytes have arrived that this process has not had time to read.
func (w *batchConn) hasUnread() (some bool) {
	if w.raw != nil {
		_ = w.raw.Control(func(fd uintptr) { some = hasEvents(fd, unix.POLLIN) })
	}
	return some
}

func (w *batchConn) Write(p []byte) (int, error) {
	if !w.batching {
		return w.Conn.Write(p)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	g := &w.gathered
	if g.batch == nil {
		g.batch = batches.Get().(*[batchSize]byte)
		g.rest = g.batch[:0]
	}
	if len(g.rest) > maxBatch {
		return 0, errNotReading
	}
	g.rest = append(g.rest, p...)
	return len(p), nil
}

// tryFlush sends what was gathered without waiting. If it is not done, finishFlush must follow.
func (w *batchConn) tryFlush() (done bool, err error) {
	w.mu.Lock()
	w.out.outgoing, w.gathered = w.gathered, outgoing{}
	w.mu.Unlock()
	if len(w.out.rest) > 0 && w.raw != nil {
		err = w.raw.Control(w.out.try)
	}
	if err == nil && w.out.err == nil && len(w.out.rest) > 0 {
		return false, nil
	}
	return true, w.endFlush(err)
}

func (w *batchConn) finishFlush() error {
	if w.raw == nil {
		_, err := w.Conn.Write(w.out.rest)
		return w.endFlush(err)
	}
	return w.endFlush(w.raw.Write(w.out.push))
}

func (w *batchConn) push(fd uintptr) (done bool) {
	var n int
	n, w.out.err = transmit(fd, w.out.rest)
	w.out.rest = w.out.rest[n:]
	return len(w.out.rest) == 0 || w.out.err != nil
}

func (w *batchConn) endFlush(err error) error {
	if w.out.batch != nil {
		batches.Put(w.out.batch)
	}
	w.out.outgoing = outgoing{}
	if err != nil {
		return err
	}
	return w.out.err
}
