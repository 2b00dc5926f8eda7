//go:build linux

package tunnel

import (
	"encoding/binary"
	"errors"
	"io"
	"time"
)

var errPeerClosed = errors.New("the peer closed the connection")

// readFrames is the read loop. Nothing that it calls waits for a peer or a reader.
func (s *Session) readFrames() error {
	var head [headerSize]byte
	for {
		_, err := io.ReadFull(s.conn.tls, head[:])
		if err == nil {
			err = s.readFrame(&head)
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return errPeerClosed
		}
		if err != nil {
			return err
		}
	}
}

func (s *Session) readFrame(head *[headerSize]byte) error {
	h, err := parseHeader(head)
	if err != nil {
		return err
	}
	batch := batches.Get().(*[batchSize]byte)
	defer batches.Put(batch)
	payload := batch[:h.length]
	if _, err := io.ReadFull(s.conn.tls, payload); err != nil {
		return err
	}
	switch h.typ {
	case framePing:
		s.send(framePong, 0, payload)
	case framePong:
		s.trips.record(time.Since(s.started) - time.Duration(binary.BigEndian.Uint64(payload)))
		s.conn.batchConn.tuneForRoundTrip(time.Duration(s.trips.shortest.Load()))
	case framePacket:
		if s.opts.Packet != nil {
			s.opts.Packet(payload)
		}
	case frameOpen:
		return s.onOpen(h.stream, Kind(payload[0]), string(payload[1:]))
	default:
		// Frames may have been on their way when this end closed their stream.
		if st := s.stream(h.stream); st != nil {
			return st.onFrame(h.typ, payload)
		}
	}
	return nil
}

func (s *Session) onOpen(id uint32, kind Kind, target string) error {
	if s.opts.Handle == nil {
		s.send(frameReset, id, []byte("this connection takes no streams"))
		return nil
	}
	s.mu.Lock()
	if s.isOurs(id) || s.streams[id] != nil {
		s.mu.Unlock()
		return protocolError("stream %d is not free for it to open", id)
	}
	st, err := s.add(id, kind, target)
	s.mu.Unlock()
	if err != nil {
		s.send(frameReset, id, []byte(err.Error()))
	} else {
		s.spawn(func() { s.opts.Handle(st) })
	}
	return nil
}

func (st *Stream) onFrame(typ frameType, payload []byte) error {
	st.mu.Lock()
	defer st.mu.Unlock()
	if isClosed(st.ctx.Done()) {
		return nil
	}
	switch typ {
	case frameAccept:
		st.accepted = true
		signal(st.readable)
	case frameData:
		if st.gotFin || !st.window.spend(len(payload)) {
			return protocolError("stream %d sent more than it may", st.id)
		}
		st.session.metrics.received.Add(float64(len(payload)))
		st.deliver(payload)
	case frameFin:
		st.gotFin = true
		st.deliver(nil)
	case frameReset:
		st.onReset(string(payload))
	case frameCredit:
		n := binary.BigEndian.Uint32(payload)
		if n > maxWindow || st.credit+int(n) > maxWindow {
			return protocolError("stream %d was given too much credit", st.id)
		}
		st.credit += int(n)
		signal(st.writable)
	case frameRelease:
		freed, ok := st.window.shrink(int(binary.BigEndian.Uint32(payload)))
		if !ok {
			return protocolError("stream %d handed back credit that it did not have", st.id)
		}
		st.session.budget.release(0, freed)
		st.consumed(0)
	}
	return nil
}

func (st *Stream) onReset(reason string) {
	if reason == "" {
		reason = "the other end closed the stream"
	}
	st.cancel(Refusal(Printable(reason)))
	if st.sink != nil {
		st.sink.beginShutdown()
	}
}
