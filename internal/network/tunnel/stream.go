//go:build linux

package tunnel

import (
	"context"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// Kind is what a stream is for.
type Kind uint8

// The kinds. An end refuses those that it does not serve.
const (
	KindDial    Kind = iota + 1 // a TCP connection to the target, a host and port
	KindAPI                     // a connection to the API server
	KindControl                 // a connection to an agent itself; at a gateway, the target is the machine's id
	KindStatus                  // a gateway's status
	KindMetrics                 // a gateway's metrics
)

// Stream is a net.Conn that can be half closed.
type Stream struct {
	Kind   Kind
	Target string

	session *Session
	id      uint32
	ctx     context.Context // canceled when nothing more can be sent
	cancel  context.CancelCauseFunc

	reading, writing            sync.Mutex    // one Read and one Write at a time
	readable, writable          chan struct{} // wake a blocked Read or Write
	readDeadline, writeDeadline deadline

	mu       sync.Mutex // frames are sent under it, which keeps them in order
	window   window
	backlog  backlog
	sink     *sink // set while the stream is joined to a socket
	credit   int   // for sending
	active   bool  // has sent lately
	accepted bool
	gotFin   bool
	sentFin  bool
	closed   bool
}

func newStream(s *Session, id uint32, kind Kind, target string) *Stream {
	st := &Stream{
		Kind: kind, Target: target, session: s, id: id,
		readable: make(chan struct{}, 1), writable: make(chan struct{}, 1),
		window: newWindow(), credit: initialWindow,
	}
	st.ctx, st.cancel = context.WithCancelCause(context.Background())
	return st
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Context is canceled when either end has closed the stream, or the session has ended.
func (st *Stream) Context() context.Context { return st.ctx }

// Accept lets the peer's Dial return.
func (st *Stream) Accept() { st.session.send(frameAccept, st.id, nil) }

func (st *Stream) awaitAccept(ctx context.Context) error {
	for {
		select {
		case <-st.readable:
		case <-st.ctx.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		st.mu.Lock()
		accepted, err := st.accepted, context.Cause(st.ctx)
		st.mu.Unlock()
		if accepted {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// Read returns io.EOF only if the peer ended its data cleanly.
func (st *Stream) Read(p []byte) (int, error) {
	st.reading.Lock()
	defer st.reading.Unlock()
	for {
		expired := st.readDeadline.done()
		if isClosed(expired) {
			return 0, os.ErrDeadlineExceeded
		}
		if n, err := st.tryRead(p); n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		select {
		case <-st.readable:
		case <-st.ctx.Done():
		case <-expired:
		}
	}
}

func (st *Stream) tryRead(p []byte) (int, error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	switch {
	case !st.backlog.empty():
		n := st.backlog.read(p)
		st.consumed(n)
		return n, nil
	case st.gotFin:
		return 0, io.EOF
	}
	return 0, context.Cause(st.ctx)
}

// consumed credits the peer for bytes that have left the stream's buffer. The caller holds st.mu.
func (st *Stream) consumed(n int) {
	if st.closed || st.gotFin || !st.window.read(n) {
		return
	}
	s := st.session
	wanted := st.window.wanted(time.Since(s.started), time.Duration(s.trips.shortest.Load()))
	s.sendCount(frameCredit, st.id, st.window.grant(s.budget.takeGrowth(wanted)))
}

// CloseWrite tells the peer that no more data follows. The stream can still be read.
func (st *Stream) CloseWrite() error {
	st.writing.Lock()
	defer st.writing.Unlock()
	st.mu.Lock()
	defer st.mu.Unlock()
	if !st.sentFin && st.ctx.Err() == nil {
		st.sentFin = true
		st.session.send(frameFin, st.id, nil)
	}
	return nil
}

// Close ends the stream. The peer can still read all that was written.
func (st *Stream) Close() error {
	st.finish(true, "")
	return nil
}

// Refuse closes the stream so that the peer's Dial, or its last Read, fails with the reason.
func (st *Stream) Refuse(reason string) { st.finish(false, reason) }

func (st *Stream) finish(clean bool, reason string) {
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.ctx.Err() == nil {
		st.cancel(net.ErrClosed) // First, so that no Write gets its data behind these frames.
		var frames []byte
		if clean && !st.sentFin {
			st.sentFin = true
			frames = appendFrame(frames, frameFin, st.id, nil)
		}
		if !st.sentFin || !st.gotFin {
			frames = appendFrame(frames, frameReset, st.id, []byte(reason[:min(len(reason), maxText)]))
		}
		if frames != nil {
			st.session.sendFrames(frames, nil)
		}
	}
	st.gotFin = false
	st.backlog.clear()
	st.release(net.ErrClosed)
}

// closeWithSession closes the stream because its session has ended. What has arrived can still be read.
func (st *Stream) closeWithSession(cause error) {
	st.mu.Lock()
	defer st.mu.Unlock()
	st.release(cause)
}

// release marks the stream closed and removes it from its session. The caller holds st.mu.
func (st *Stream) release(cause error) {
	if st.closed {
		return
	}
	st.closed = true
	st.cancel(cause)
	if st.sink != nil {
		_ = st.sink.conn.SetDeadline(pastDeadline)
	}
	st.session.remove(st.id, st.window.grown())
}
