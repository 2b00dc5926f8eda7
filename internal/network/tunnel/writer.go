//go:build linux

package tunnel

import (
	"encoding/binary"
	"errors"
	"sync"
)

const (
	// maxQueued bounds the small frames that wait for a busy connection.
	maxQueued = 1 << 20
	// maxQueuedPackets is where the relay begins to drop, as a full link would.
	maxQueuedPackets = 256 << 10
)

var errNotReading = errors.New("the peer does not read what it asks for")

// writer orders a session's frames. It has no goroutine of its own: whoever has something to send takes
// the turn, encrypts, and writes what the socket has room for. Only if some is left does a goroutine
// inherit the turn and wait. So the read loop may send, and streams share the link frame by frame.
type writer struct {
	turn chan struct{} // full while taken; waiters are served in order

	mu     sync.Mutex
	queued []byte // small frames, which the holder of the turn sends before it releases the turn
	spare  []byte
}

// send sends a small frame, after all that the caller has sent before. It never waits.
func (s *Session) send(typ frameType, stream uint32, payload []byte) {
	var head [headerSize]byte
	s.sendFrames(header{typ, len(payload), stream}.appendTo(head[:0]), payload)
}

func (s *Session) sendFrames(start, rest []byte) {
	queued, myTurn := s.enqueue(start, rest, maxQueued)
	if !queued {
		s.Close(errNotReading)
	}
	if myTurn {
		s.endTurn()
	}
}

func (s *Session) sendCount(typ frameType, stream uint32, n int) {
	if n > 0 {
		var b [4]byte
		binary.BigEndian.PutUint32(b[:], uint32(n))
		s.send(typ, stream, b[:])
	}
}

// SendPacket sends an IP packet, or reports that it dropped it. It never waits, and does not keep p.
func (s *Session) SendPacket(p []byte) bool {
	if len(p) == 0 || len(p) > maxPacket || s.ctx.Err() != nil {
		return false
	}
	var head [headerSize]byte
	queued, myTurn := s.enqueue(header{framePacket, len(p), 0}.appendTo(head[:0]), p, maxQueuedPackets)
	if myTurn {
		s.spawn(s.endTurn) // The rest of a burst gathers meanwhile, and leaves in one write.
	}
	return queued
}

func (s *Session) enqueue(start, rest []byte, limit int) (queued, myTurn bool) {
	w := &s.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.queued)+len(start)+len(rest) > limit {
		return false, false
	}
	w.queued = append(append(w.queued, start...), rest...)
	select {
	case w.turn <- struct{}{}:
		return true, true
	default:
		return true, false
	}
}

// sendData sends the n bytes that follow the header's place in frame. The caller holds the turn.
func (s *Session) sendData(stream uint32, frame *[batchSize]byte, n int) {
	header{frameData, n, stream}.appendTo(frame[:0])
	s.encrypt(frame[:headerSize+n])
	s.metrics.sent.Add(float64(n))
}

func (s *Session) encrypt(frames []byte) {
	s.sent.Store(true)
	if _, err := s.conn.tls.Write(frames); err != nil {
		s.Close(err)
	}
}

// endTurn sends all that is gathered or queued, and passes the turn on.
func (s *Session) endTurn() {
	w := &s.writer
	for {
		done, err := s.conn.batchConn.tryFlush()
		if !done {
			s.spawn(s.finishTurn)
			return
		}
		if err != nil {
			s.Close(err)
			return
		}
		w.mu.Lock()
		frames := w.queued
		if len(frames) == 0 {
			<-w.turn
			w.mu.Unlock()
			return
		}
		w.queued, w.spare = w.spare[:0], nil
		w.mu.Unlock()
		s.encrypt(frames)
		if cap(frames) <= batchSize/4 {
			w.spare = frames
		}
	}
}

func (s *Session) finishTurn() {
	if err := s.conn.batchConn.finishFlush(); err != nil {
		s.Close(err)
		return
	}
	s.endTurn()
}
