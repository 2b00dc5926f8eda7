package podnet

import (
	"crypto/rand"
	"encoding/binary"
	"time"
)

const (
	// patience is how long a probe may take.
	patience = time.Second
	// fullSizeEvery makes every so many heartbeats as large as the path's MTU.
	fullSizeEvery = 5
	// strikesToLeave is the number of surveys in a row that a path must fail while the peer answers on another.
	// One is too few: an agent that starts again may answer only half of a survey.
	strikesToLeave = 2
)

// smallerSizes are tried besides the largest that a link allows. A path that carries none of them is not used.
var smallerSizes = []int{1450, 1400, 1350, 1300, 1200, 1000}

// pace is how often one peer is probed.
type pace struct {
	heartbeat time.Duration
	maxPause  time.Duration // between surveys that find nothing better
}

// paceFor slows down as the cluster grows, but never so much that a dead path stays for long.
func paceFor(peers int) pace {
	slowdown := time.Duration(1 + peers/100)
	return pace{heartbeat: min(slowdown, 3) * time.Second, maxPause: slowdown * 8 * time.Second}
}

// A chooser picks the path to one peer. It does no I/O: it is told the time and what arrived, and returns what to send.
//
// A direct path in use gets a heartbeat. When that is missed, and now and then while a better path is conceivable,
// a survey tries all paths at once: first with a small probe and, where that is answered, with every size.
// A peer that answers nowhere keeps its path, for then it is likely that only its agent is down.
type chooser struct {
	kind kind
	mtu  int
	pace pace
	// aim readies a direct path for a survey, at the peer's next endpoint if next is set.
	// It returns the largest packet that could pass, or 0 if there is no such path.
	aim func(k kind, next bool) (limit int)

	beats    int
	awaited  uint64 // the nonce of a heartbeat in flight
	nextBeat time.Time

	survey     *survey
	nextSurvey time.Time
	pause      time.Duration
	failed     [directKinds]bool // in the last survey
	strikes    int
	suspect    bool // the path in use missed its last probe
	silent     bool // the peer does not answer even on the relay
}

type survey struct {
	ends   time.Time
	asked  bool // on the relay
	alive  bool // something came from the peer
	trials [directKinds]trial
}

type trial struct {
	nonce   uint64
	limit   int
	reached bool
	proven  int // the largest size that went there and back
}

func newChooser(aim func(kind, bool) int) chooser {
	return chooser{kind: byRelay, mtu: MTU, aim: aim, silent: true}
}

// restart forgets all probes in flight, and has the next tick begin a survey.
func (c *chooser) restart() {
	c.survey, c.awaited, c.nextSurvey, c.pause = nil, 0, time.Time{}, 0
}

// abandon gives up a direct path that cannot be used any more.
func (c *chooser) abandon() {
	c.kind, c.mtu, c.strikes, c.suspect = byRelay, MTU, 0, false
	c.restart()
}

// reaimed tells the chooser that a path now leads to another endpoint, for which no earlier answer counts.
func (c *chooser) reaimed(k kind, limit int) {
	c.failed[k] = false
	if c.survey != nil {
		c.survey.trials[k] = trial{nonce: newNonce(), limit: limit}
	}
}

func (c *chooser) tick(now time.Time) []probe {
	if c.survey != nil {
		if now.Before(c.survey.ends) {
			return nil
		}
		c.conclude(now)
	}
	due := !now.Before(c.nextBeat)
	switch {
	case due && c.awaited != 0:
		c.suspect = true
		return c.begin(now)
	case !now.Before(c.nextSurvey):
		return c.begin(now)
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
	c.awaited, c.nextBeat = newNonce(), now.Add(patience)
	return []probe{{kind: c.kind, nonce: c.awaited, size: size}}
}

func (c *chooser) begin(now time.Time) (send []probe) {
	c.survey, c.awaited = &survey{ends: now.Add(patience)}, 0
	for k := range directKinds {
		t := trial{nonce: newNonce(), limit: c.aim(k, c.failed[k] && k != c.kind)}
		c.survey.trials[k] = t
		if t.limit > 0 {
			send = append(send, probe{kind: k, nonce: t.nonce, size: smallProbe})
		}
	}
	// The relay brings the peer's key, and shows whether it is the path or the peer that is down.
	if c.survey.asked = c.suspect || c.silent && len(send) > 0; c.survey.asked {
		send = append(send, probe{kind: byRelay})
	}
	return send
}

// heard takes a probe that is known to come from the peer, over the path that it names.
func (c *chooser) heard(now time.Time, p probe) (send []probe) {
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
	case p.pong && p.kind == c.kind && p.nonce == c.awaited:
		c.awaited, c.nextBeat = 0, c.nextBeat.Add(c.pace.heartbeat-patience)
	}
	return send
}

// advance moves a survey on by one direct probe.
func (c *chooser) advance(now time.Time, p probe) (send []probe) {
	t := &c.survey.trials[p.kind]
	switch {
	case t.limit == 0:
	case !p.pong && !t.reached:
		// The peer may not have been ready for the first try. Only a padded ping is cause for another, so that
		// two machines whose pongs are lost do not set each other off for ever.
		if p.size > smallProbe {
			send = append(send, probe{kind: p.kind, nonce: t.nonce, size: smallProbe})
		}
	case !p.pong || p.nonce != t.nonce:
	case !t.reached:
		t.reached, c.survey.ends = true, now.Add(patience)
		send = append(send, probe{kind: p.kind, nonce: t.nonce, size: t.limit})
		for _, size := range smallerSizes {
			// The path in use is allowed to shrink only at the second try, for a probe can be lost by chance.
			if size < t.limit && (p.kind != c.kind || size >= c.mtu || c.strikes > 0) {
				send = append(send, probe{kind: p.kind, nonce: t.nonce, size: size})
			}
		}
	case p.size > smallProbe:
		t.proven = max(t.proven, min(p.size, t.limit))
		if c.survey.ideal() {
			c.conclude(now)
		}
	}
	return send
}

// ideal tells whether the best path that could work does, at its full size.
func (s *survey) ideal() bool {
	for _, t := range s.trials {
		if t.limit > 0 {
			return t.proven == t.limit
		}
	}
	return false
}

func (c *chooser) conclude(now time.Time) {
	s := c.survey
	best, mtu := byRelay, MTU
	for k := range directKinds {
		proven := s.trials[k].proven
		c.failed[k] = !s.trials[k].reached
		if proven > 0 && best == byRelay {
			best, mtu = k, proven
		}
	}
	c.survey, c.suspect = nil, best > c.kind
	if s.asked && !s.alive {
		c.silent = true
	}
	if c.suspect && s.alive {
		c.strikes++
	}
	if c.suspect && !c.silent && c.strikes < strikesToLeave {
		c.nextSurvey = now
		return
	}
	c.strikes = 0
	if s.alive && (best != c.kind || mtu != c.mtu) {
		c.kind, c.mtu, c.pause, c.beats, c.suspect = best, mtu, 0, 0, false
	}
	c.nextBeat = now
	c.pause = min(max(2*c.pause, patience), c.pace.maxPause)
	if s.ideal() {
		// Heartbeats are enough now. The rare survey notices a link that has grown or appeared.
		c.nextSurvey = now.Add(jitter(10 * c.pace.maxPause))
		c.pause = 0
		return
	}
	c.nextSurvey = now.Add(jitter(c.pause))
}

// newNonce is never 0, which stands for none.
func newNonce() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return binary.BigEndian.Uint64(b[:]) | 1
}

// jitter takes up to a half off d, so that peers do not stay in step.
func jitter(d time.Duration) time.Duration {
	return d - time.Duration(newNonce()%uint64(d/2))
}
