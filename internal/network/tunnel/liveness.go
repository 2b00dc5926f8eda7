//go:build linux

package tunnel

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// Time is counted in ticks that this process has handled, so its own stall is never blamed on the peer.
const (
	tick         = 500 * time.Millisecond
	quietTicks   = 2  // without a write, before a ping
	silentTicks  = 8  // without a byte, before the peer is considered dead: 4 to 4.5 s
	measureTicks = 10 // between pings that only measure
	idleTicks    = 4  // between checks for unused credit
)

var errSilent = errors.New("the peer has been silent for 4 s")

// liveness decides, tick by tick, when to ping and when to give up.
type liveness struct{ quiet, silent, unmeasured int }

// onTick treats any received byte as a sign of life: on a slow link, a pong may be far behind the data.
func (p *liveness) onTick(received, sent bool) (ping, dead bool) {
	p.quiet++
	p.silent++
	p.unmeasured++
	if sent {
		p.quiet = 1
	}
	if received {
		p.silent = 0
	}
	if ping = p.quiet >= quietTicks || p.unmeasured >= measureTicks; ping {
		p.quiet, p.unmeasured = 0, 0
	}
	return ping, p.silent >= silentTicks
}

func (s *Session) monitor() {
	s.ping()
	timer := time.NewTimer(tick)
	defer timer.Stop()
	var p liveness
	for n := 1; ; n++ {
		select {
		case <-s.ctx.Done():
			return
		case <-timer.C:
			// On a common grid, the ticks of many sessions wake the process once.
			timer.Reset(tick - time.Duration(time.Now().UnixNano())%(tick/10))
		}
		ping, dead := p.onTick(s.conn.batchConn.received.Swap(false), s.sent.Swap(false))
		if dead && !s.conn.batchConn.hasUnread() && !s.conn.batchConn.received.Load() {
			s.Close(errSilent)
			return
		}
		if ping {
			s.ping()
		}
		if n%idleTicks == 0 {
			for _, st := range s.allStreams() {
				st.releaseIfIdle()
			}
		}
	}
}

func (s *Session) ping() {
	s.send(framePing, 0, binary.BigEndian.AppendUint64(nil, uint64(time.Since(s.started))))
}

// RoundTrip is how long the peer's process took to answer the latest ping; zero before the first answer.
func (s *Session) RoundTrip() time.Duration { return time.Duration(s.trips.latest.Load()) }

// roundTrips is written by the read loop alone.
type roundTrips struct {
	latest   atomic.Int64
	shortest atomic.Int64 // of the recent ones: the link's own delay, without its queues
	recent   []time.Duration
}

func (r *roundTrips) record(d time.Duration) {
	if d <= 0 || d > time.Minute {
		return // This cannot be the answer to one of our pings.
	}
	r.recent = append(r.recent, d)
	if len(r.recent) > 8 {
		r.recent = slices.Delete(r.recent, 0, 1)
	}
	r.latest.Store(int64(d))
	r.shortest.Store(int64(slices.Min(r.recent)))
}
