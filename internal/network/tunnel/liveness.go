//go:build linux

package tunnel

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"
	"time"
)

// Time is counted in ticks that this process lived through, so its own stall is never blamed on the peer.
const (
	tick         = 500 * time.Millisecond
	quietTicks   = 2  // without a write, before a ping
	silentTicks  = 8  // without a byte, before the peer is given up: 4 to 4.5 s
	measureTicks = 10 // between pings that only measure
	idleTicks    = 4  // between looks for credit that lies unused
)

var errSilent = errors.New("the peer has been silent for 4 s")

// pulse decides, tick by tick, when to ping and when to give up.
type pulse struct{ quiet, silent, unmeasured int }

// beat takes any byte for a sign of life: on a slow link, a pong may be long behind the data.
func (p *pulse) beat(heard, spoke bool) (ping, dead bool) {
	p.quiet, p.silent, p.unmeasured = p.quiet+1, p.silent+1, p.unmeasured+1
	if spoke {
		p.quiet = 1
	}
	if heard {
		p.silent = 0
	}
	if ping = p.quiet >= quietTicks || p.unmeasured >= measureTicks; ping {
		p.quiet, p.unmeasured = 0, 0
	}
	return ping, p.silent >= silentTicks
}

func (s *Session) watch() {
	s.ping()
	timer := time.NewTimer(tick)
	defer timer.Stop()
	var p pulse
	for n := 1; ; n++ {
		select {
		case <-s.ctx.Done():
			return
		case <-timer.C:
			// On a common grid, the ticks of many sessions wake the process once.
			timer.Reset(tick - time.Duration(time.Now().UnixNano())%(tick/10))
		}
		ping, dead := p.beat(s.conn.wire.heard.Swap(false), s.spoke.Swap(false))
		if dead && !s.conn.wire.unread() && !s.conn.wire.heard.Load() {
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
	s.send(framePing, 0, binary.BigEndian.AppendUint64(nil, uint64(time.Since(s.born))))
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
		return // No answer to any ping of ours.
	}
	if r.recent = append(r.recent, d); len(r.recent) > 8 {
		r.recent = slices.Delete(r.recent, 0, 1)
	}
	r.latest.Store(int64(d))
	r.shortest.Store(int64(slices.Min(r.recent)))
}
