package podnet

import (
	"crypto/rand"
	"encoding/binary"
	"time"
)

const (
	// probeTimeout is how long a probe may take.
	probeTimeout = time.Second
	// fullSizeEvery makes every nth heartbeat as large as the path's MTU.
	fullSizeEvery = 5
	// failuresToLeave is the number of surveys in a row that a path must fail while the peer answers on another.
	// One is too few, because a restarting agent may answer only half of a survey.
	failuresToLeave = 2
)

// smallerSizes are tried besides the largest that a link allows. A path that carries none of them is not used.
var smallerSizes = []int{1450, 1400, 1350, 1300, 1200, 1000}

// probeIntervals is how often one peer is probed.
type probeIntervals struct {
	heartbeat  time.Duration
	maxBackoff time.Duration // between surveys that find nothing better
}

// intervalsFor slows down as the cluster grows, but never so much that a dead path stays for long.
func intervalsFor(peers int) probeIntervals {
	slowdown := time.Duration(1 + peers/100)
	return probeIntervals{heartbeat: min(slowdown, 3) * time.Second, maxBackoff: slowdown * 8 * time.Second}
}

// A chooser picks the path to one peer. It does no I/O: it is given the time and the received probes, and returns the probes to send.
//
// A direct path in use gets a heartbeat. When a heartbeat is missed, and periodically while a better path is possible, a
// survey tries all paths at once: first with a small probe and, where that is answered, with every size. A peer that
// answers on no path keeps its current one, because it is likely that only its agent is down.
type chooser struct {
	kind      kind
	mtu       int
	intervals probeIntervals
	// preparePath sets up a direct path for a survey, at the peer's next endpoint if next is set.
	// It returns the largest packet that could pass, or 0 if there is no such path.
	preparePath func(k kind, next bool) (limit int)

	beats        int
	pendingNonce uint64 // the nonce of a heartbeat in flight
	nextBeat     time.Time

	survey     *survey
	nextSurvey time.Time
	backoff    time.Duration
	failed     [directKinds]bool // in the last survey
	failures   int
	suspect    bool // the path in use missed its last probe
	silent     bool // the peer does not answer even on the relay
}

type survey struct {
	deadline    time.Time
	relayProbed bool // a probe was sent on the relay
	alive       bool // something came from the peer
	trials      [directKinds]trial
}

type trial struct {
	nonce    uint64
	limit    int
	reached  bool
	verified int // the largest size that made the round trip
}

func newChooser(preparePath func(kind, bool) int) chooser {
	return chooser{kind: byRelay, mtu: MTU, preparePath: preparePath, silent: true}
}

// restart forgets all probes in flight, and makes the next tick begin a survey.
func (c *chooser) restart() {
	c.survey = nil
	c.pendingNonce = 0
	c.nextSurvey = time.Time{}
	c.backoff = 0
}

// abandon gives up a direct path that cannot be used any more.
func (c *chooser) abandon() {
	c.kind = byRelay
	c.mtu = MTU
	c.failures = 0
	c.suspect = false
	c.restart()
}

// endpointChanged records that a path now leads to another endpoint, for which no earlier answer counts.
func (c *chooser) endpointChanged(k kind, limit int) {
	c.failed[k] = false
	if c.survey != nil {
		c.survey.trials[k] = trial{nonce: newNonce(), limit: limit}
	}
}

func (c *chooser) tick(now time.Time) []probe {
	if c.survey != nil {
		if now.Before(c.survey.deadline) {
			return nil
		}
		c.finishSurvey(now)
	}
	due := !now.Before(c.nextBeat)
	switch {
	case due && c.pendingNonce != 0:
		c.suspect = true
		return c.beginSurvey(now)
	case !now.Before(c.nextSurvey):
		return c.beginSurvey(now)
	case due && c.kind != byRelay && !c.silent:
		return c.heartbeat(now)
	}
	return nil
}

func (c *chooser) heartbeat(now time.Time) []probe {
	size := smallProbe
	if c.beats%fullSizeEvery == 0 {
		size = c.mtu
	}
	c.beats++
	c.pendingNonce = newNonce()
	c.nextBeat = now.Add(probeTimeout)
	return []probe{{kind: c.kind, nonce: c.pendingNonce, size: size}}
}

func (c *chooser) beginSurvey(now time.Time) (send []probe) {
	c.survey = &survey{deadline: now.Add(probeTimeout)}
	c.pendingNonce = 0
	for k := range directKinds {
		t := trial{nonce: newNonce(), limit: c.preparePath(k, c.failed[k] && k != c.kind)}
		c.survey.trials[k] = t
		if t.limit > 0 {
			send = append(send, probe{kind: k, nonce: t.nonce, size: smallProbe})
		}
	}
	// The relay brings the peer's key, and shows whether it is the path or the peer that is down.
	c.survey.relayProbed = c.suspect || c.silent && len(send) > 0
	if c.survey.relayProbed {
		send = append(send, probe{kind: byRelay})
	}
	return send
}

// receive handles a probe that is known to come from the peer, over the path that it names.
func (c *chooser) receive(now time.Time, p probe) (send []probe) {
	if c.survey != nil {
		c.survey.alive = true
	} else if c.silent || !p.pong && p.kind < c.kind && p.size > smallProbe {
		// The peer is back, or is about to move. Both must move together, or reverse-path filters drop its packets.
		c.restart()
	}
	c.silent = false
	if !p.pong {
		send = append(send, probe{kind: p.kind, pong: true, nonce: p.nonce, size: p.size})
	}
	switch {
	case p.kind == byRelay:
	case c.survey != nil:
		send = append(send, c.advance(now, p)...)
	case p.pong && p.kind == c.kind && p.nonce == c.pendingNonce:
		c.pendingNonce = 0
		c.nextBeat = c.nextBeat.Add(c.intervals.heartbeat - probeTimeout)
	}
	return send
}

// advance moves a survey on by one direct probe.
func (c *chooser) advance(now time.Time, p probe) (send []probe) {
	t := &c.survey.trials[p.kind]
	switch {
	case t.limit == 0:
	case !p.pong && !t.reached:
		// The peer may not have been ready for the first try. Only a padded ping causes a retry, so that two machines
		// whose pongs are lost do not trigger each other forever.
		if p.size > smallProbe {
			send = append(send, probe{kind: p.kind, nonce: t.nonce, size: smallProbe})
		}
	case !p.pong || p.nonce != t.nonce:
	case !t.reached:
		t.reached = true
		c.survey.deadline = now.Add(probeTimeout)
		send = append(send, probe{kind: p.kind, nonce: t.nonce, size: t.limit})
		for _, size := range smallerSizes {
			// The MTU of the path in use may shrink only at the second try, because a probe can be lost by chance.
			if size < t.limit && (p.kind != c.kind || size >= c.mtu || c.failures > 0) {
				send = append(send, probe{kind: p.kind, nonce: t.nonce, size: size})
			}
		}
	case p.size > smallProbe:
		t.verified = max(t.verified, min(p.size, t.limit))
		if c.survey.ideal() {
			c.finishSurvey(now)
		}
	}
	return send
}

// ideal reports whether the best possible path works at its full size.
func (s *survey) ideal() bool {
	for _, t := range s.trials {
		if t.limit > 0 {
			return t.verified == t.limit
		}
	}
	return false
}

func (c *chooser) finishSurvey(now time.Time) {
	s := c.survey
	best, mtu := byRelay, MTU
	for k := range directKinds {
		verified := s.trials[k].verified
		c.failed[k] = !s.trials[k].reached
		if verified > 0 && best == byRelay {
			best, mtu = k, verified
		}
	}
	c.survey = nil
	c.suspect = best > c.kind
	if s.relayProbed && !s.alive {
		c.silent = true
	}
	if c.suspect && s.alive {
		c.failures++
	}
	if c.suspect && !c.silent && c.failures < failuresToLeave {
		c.nextSurvey = now
		return
	}
	c.failures = 0
	if s.alive && (best != c.kind || mtu != c.mtu) {
		c.kind = best
		c.mtu = mtu
		c.backoff = 0
		c.beats = 0
		c.suspect = false
	}
	c.nextBeat = now
	c.backoff = min(max(2*c.backoff, probeTimeout), c.intervals.maxBackoff)
	if s.ideal() {
		// Heartbeats are enough now. The rare survey notices a link that has grown or appeared.
		c.nextSurvey = now.Add(jitter(10 * c.intervals.maxBackoff))
		c.backoff = 0
		return
	}
	c.nextSurvey = now.Add(jitter(c.backoff))
}

// newNonce never returns 0, which stands for none.
func newNonce() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return binary.BigEndian.Uint64(b[:]) | 1
}

// jitter takes up to a half off d, so that peers do not stay in step.
func jitter(d time.Duration) time.Duration {
	return d - time.Duration(newNonce()%uint64(d/2))
}
