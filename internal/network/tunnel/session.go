//go:build linux

// Package tunnel carries many streams, or IP packets, over one TLS connection between an agent and a gateway.
//
// Each stream has a window of credit, so the read loop never waits for a reader, and a stalled reader slows no other
// stream. A stream that is joined to a socket is written to the socket from the read loop, and read from the socket only
// when the connection is free to send. So data never moves between goroutines, and idle streams hold no buffer.
package tunnel

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxStreams applies to each direction separately, so that pods with many connections to the API leave room for exec.
	maxStreams = 2048
	// sessionGrowth is how much all of a session's windows may grow by.
	sessionGrowth = 64 << 20
)

// ErrClosed is matched by the errors of a session that has ended, and of its streams.
var ErrClosed = errors.New("the tunnel is closed")

// Options describe what one end of a session offers.
type Options struct {
	// Handle serves a stream that the peer opened, in one of the session's goroutines. It must ensure that the stream
	// gets closed, and return once the stream is aborted. If Handle is nil, all streams are refused.
	Handle func(*Stream)
	// Packet is called from the read loop; it must not wait or keep the packet. If nil, packets are dropped.
	Packet  func([]byte)
	Budget  *Budget  // shared with other sessions; may be nil
	Metrics *Metrics // may be nil
}

// Session is one end of a connection. Nothing arrives until it runs.
type Session struct {
	// Replica is the gateway's position. It is set only at the dialling end.
	Replica Replica

	conn    conn
	opts    Options
	metrics *Metrics
	budget  *Budget
	started time.Time
	ctx     context.Context // canceled when the session ends
	cancel  context.CancelCauseFunc
	writer  writer
	sent    atomic.Bool // set by each write
	trips   roundTrips

	mu       sync.Mutex
	streams  map[uint32]*Stream // until this end closes them
	nextID   uint32             // odd at the dialling end
	opened   int                // how many of the streams this end opened
	finished bool               // no goroutine may start
	running  sync.WaitGroup
}

func newSession(c conn, dialled bool, opts Options) *Session {
	c.batchConn.beginBatching()
	s := &Session{
		conn:    c,
		opts:    opts,
		metrics: opts.Metrics,
		budget:  &Budget{streams: 2 * maxStreams, growth: sessionGrowth, parent: opts.Budget},
		started: time.Now(),
		writer:  writer{turn: make(chan struct{}, 1)},
		streams: map[uint32]*Stream{},
		nextID:  2,
	}
	if dialled {
		s.nextID = 1
	}
	if s.metrics == nil {
		s.metrics = unregistered()
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// Run serves the session until it fails or is closed, or ctx is canceled, and returns the cause. No goroutine outlives it.
func (s *Session) Run(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { s.Close(context.Cause(ctx)) })()
	s.spawn(s.monitor)
	s.Close(s.readFrames())
	s.conn.batchConn.Close()

	s.mu.Lock()
	s.finished = true
	s.mu.Unlock()
	for _, st := range s.allStreams() {
		st.closeWithSession(s.Err())
	}
	s.running.Wait()
	return s.Err()
}

// Close makes Run return cause, unless the session has ended before. It does not wait.
func (s *Session) Close(cause error) {
	s.cancel(closedError{cause})
	_ = s.conn.batchConn.SetDeadline(pastDeadline)
}

type closedError struct{ error }

func (e closedError) Is(target error) bool { return target == ErrClosed }
func (e closedError) Unwrap() error        { return e.error }

// Context is canceled as soon as the session ends, which may be before Run returns.
func (s *Session) Context() context.Context { return s.ctx }

// Err is why the session ended, or nil.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// RemoteAddr is the peer's end of the connection.
func (s *Session) RemoteAddr() net.Addr { return s.conn.batchConn.RemoteAddr() }

// spawn runs f in a goroutine that Run waits for, unless the session is over.
func (s *Session) spawn(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.finished {
		s.running.Go(f)
	}
}

// Open starts a stream that can be written at once. If the peer refuses it, reads fail with the Refusal.
func (s *Session) Open(kind Kind, target string) (*Stream, error) {
	if len(target) > maxText {
		return nil, fmt.Errorf("the target is longer than %d bytes", maxText)
	}
	s.mu.Lock()
	for s.streams[s.nextID] != nil { // The ids have wrapped around.
		s.nextID += 2
	}
	st, err := s.add(s.nextID, kind, target)
	s.nextID += 2
	s.mu.Unlock()
	if err != nil {
		return nil, err
	}
	s.send(frameOpen, st.id, append([]byte{byte(kind)}, target...))
	return st, nil
}

// Dial is Open, and then waits until the peer has accepted the stream.
func (s *Session) Dial(ctx context.Context, kind Kind, target string) (*Stream, error) {
	st, err := s.Open(kind, target)
	if err != nil {
		return nil, err
	}
	if err := st.awaitAccept(ctx); err != nil {
		st.Refuse("the dial was canceled")
		return nil, err
	}
	return st, nil
}

func (s *Session) isOurs(id uint32) bool { return id%2 == s.nextID%2 }

// add registers a new stream. The caller holds s.mu.
func (s *Session) add(id uint32, kind Kind, target string) (*Stream, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	count := s.opened
	if !s.isOurs(id) {
		count = len(s.streams) - s.opened
	}
	if count >= maxStreams {
		return nil, fmt.Errorf("the tunnel is at its limit of %d streams", maxStreams)
	}
	if !s.budget.takeStream() {
		return nil, errors.New("the cluster's tunnels are at their limit of streams")
	}
	if s.isOurs(id) {
		s.opened++
	}
	st := newStream(s, id, kind, target)
	s.streams[id] = st
	s.metrics.streams.Inc()
	s.metrics.opened.Inc()
	return st, nil
}

func (s *Session) remove(id uint32, grown int) {
	s.mu.Lock()
	delete(s.streams, id)
	if s.isOurs(id) {
		s.opened--
	}
	s.mu.Unlock()
	s.budget.release(1, grown)
	s.metrics.streams.Dec()
}

func (s *Session) stream(id uint32) *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.streams[id]
}

func (s *Session) allStreams() []*Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.streams))
}
