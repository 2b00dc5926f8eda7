//go:build linux

package tunnel

import (
	"context"
	"io"
	"os"
)

// Write waits while the peer's reader is behind.
func (st *Stream) Write(p []byte) (written int, err error) {
	st.writing.Lock()
	defer st.writing.Unlock()
	for written < len(p) {
		expired := st.writeDeadline.done()
		if isClosed(expired) {
			return written, os.ErrDeadlineExceeded
		}
		n, err := st.sendFrame(expired, func(room []byte) (int, error) { return copy(room, p[written:]), nil })
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// sendFrame waits for credit and for its turn, and only then takes a buffer and fills it. So a session holds one buffer,
// however many streams wait. fill must not block.
func (st *Stream) sendFrame(expired <-chan struct{}, fill func(room []byte) (int, error)) (int, error) {
	room, err := st.takeCredit(expired)
	if err != nil {
		return 0, err
	}
	var n int
	if err = st.takeTurn(expired); err == nil {
		frame := batches.Get().(*[batchSize]byte)
		if n, err = fill(frame[headerSize : headerSize+room]); n > 0 {
			st.session.sendData(st.id, frame, n)
		}
		batches.Put(frame)
		st.session.endTurn()
	}
	if n < room {
		st.mu.Lock()
		st.credit += room - n
		st.mu.Unlock()
	}
	return n, err
}

func (st *Stream) takeCredit(expired <-chan struct{}) (int, error) {
	for {
		st.mu.Lock()
		n := min(st.credit, maxPayload)
		ended := st.sentFin
		st.credit -= n
		st.active = true
		st.mu.Unlock()
		switch {
		case st.ctx.Err() != nil:
			return 0, context.Cause(st.ctx)
		case ended:
			return 0, io.ErrClosedPipe
		case n > 0:
			return n, nil
		}
		select {
		case <-st.writable:
		case <-st.ctx.Done():
		case <-expired:
			return 0, os.ErrDeadlineExceeded
		}
	}
}

func (st *Stream) takeTurn(expired <-chan struct{}) error {
	turn := st.session.writer.turn
	select {
	case turn <- struct{}{}: // Far cheaper than a select that can wait.
	default:
		select {
		case turn <- struct{}{}:
		case <-st.ctx.Done():
			return context.Cause(st.ctx)
		case <-expired:
			return os.ErrDeadlineExceeded
		}
	}
	if st.ctx.Err() != nil {
		st.session.endTurn()
		return context.Cause(st.ctx)
	}
	return nil
}

// releaseIfIdle hands back the credit of a window that grew for a burst, so that other streams can have it.
func (st *Stream) releaseIfIdle() {
	st.mu.Lock()
	defer st.mu.Unlock()
	if spare := st.credit - initialWindow; spare > 0 && !st.active && !st.closed {
		st.credit = initialWindow
		st.session.sendCount(frameRelease, st.id, spare)
	}
	st.active = false
}
