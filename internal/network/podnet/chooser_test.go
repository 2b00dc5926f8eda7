package podnet

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

var testLimits = [directKinds]int{byRoute: 1500, byVXLAN: 1450}

// A pair is two choosers and a simulated network between them.
type pair struct {
	now      time.Time
	sides    [2]chooser
	down     [2]bool             // the side's agent
	carries  [2][byRelay + 1]int // the largest packet, by sending side and path
	delay    time.Duration
	inFlight []delivery
	bytes    int
}

type delivery struct {
	at time.Time
	to int
	probe
}

func newPair(peers int) *pair {
	p := &pair{now: time.Unix(1e9, 0), delay: 10 * time.Millisecond}
	for i := range p.sides {
		p.sides[i] = newChooser(func(k kind, _ bool) int { return testLimits[k] })
		p.sides[i].intervals = intervalsFor(peers)
		p.carries[i] = [...]int{MTU, MTU, MTU}
	}
	return p
}

func (p *pair) send(from int, probes []probe) {
	for _, msg := range probes {
		p.bytes += max(msg.size, smallProbe)
		if max(msg.size, smallProbe) <= p.carries[from][msg.kind] {
			p.inFlight = append(p.inFlight, delivery{p.now.Add(p.delay), 1 - from, msg})
		}
	}
}

// run calls check, if it is set, at every step.
func (p *pair) run(d time.Duration, check func()) {
	for end := p.now.Add(d); p.now.Before(end); p.now = p.now.Add(25 * time.Millisecond) {
		for len(p.inFlight) > 0 && !p.inFlight[0].at.After(p.now) {
			next := p.inFlight[0]
			p.inFlight = p.inFlight[1:]
			if !p.down[next.to] {
				p.send(next.to, p.sides[next.to].receive(p.now, next.probe))
			}
		}
		for i := range p.sides {
			if !p.down[i] {
				p.send(i, p.sides[i].tick(p.now))
			}
		}
		if check != nil {
			check()
		}
	}
}

// best is the path and MTU that both should arrive at.
func (p *pair) best() (kind, int) {
	for k := range directKinds {
		for _, size := range append([]int{testLimits[k]}, smallerSizes...) {
			if size <= min(testLimits[k], p.carries[0][k], p.carries[1][k]) {
				return k, size
			}
		}
	}
	return byRelay, MTU
}

func (p *pair) expect(t rapid.TB, k kind, mtu int) {
	t.Helper()
	for i, c := range p.sides {
		if c.kind != k || c.mtu != mtu {
			t.Fatalf("side %d is on %s with MTU %d, want %s with %d", i, paths[c.kind], c.mtu, paths[k], mtu)
		}
	}
}

func TestChoosersSettleOnTheBestPathAndStay(t *testing.T) {
	sizes := rapid.SampledFrom([]int{0, 576, 1280, 1420, 1500, 1500})
	rapid.Check(t, func(t *rapid.T) {
		p := newPair(2)
		p.delay = time.Duration(rapid.IntRange(0, 400).Draw(t, "delay")) * time.Millisecond
		for range rapid.IntRange(1, 4).Draw(t, "changes") {
			for side := range p.carries {
				p.carries[side][byRoute], p.carries[side][byVXLAN] = sizes.Draw(t, "route"), sizes.Draw(t, "vxlan")
			}
			k, mtu := p.best()
			p.run(20*time.Second, nil)
			p.run(30*time.Second, func() { p.expect(t, k, mtu) })
		}
	})
}

func TestDeadPathIsLeftWithinSeconds(t *testing.T) {
	for peers, within := range map[int]time.Duration{2: 4500 * time.Millisecond, 1000: 6500 * time.Millisecond} {
		rapid.Check(t, func(t *rapid.T) {
			p := newPair(peers)
			p.run(time.Duration(rapid.IntRange(1000, 20000).Draw(t, "ms"))*time.Millisecond, nil)
			p.expect(t, byRoute, MTU)
			p.carries[0][byRoute], p.carries[0][byVXLAN] = 0, 0
			p.run(within, nil)
			p.expect(t, byRelay, MTU)
		})
	}
}

func TestBetterPathIsTakenWhenItIsBack(t *testing.T) {
	for peers, within := range map[int]time.Duration{2: 10 * time.Second, 500: 50 * time.Second} {
		rapid.Check(t, func(t *rapid.T) {
			p := newPair(peers)
			p.carries[0][byRoute] = 0
			p.run(time.Duration(rapid.IntRange(2, 120).Draw(t, "seconds"))*time.Second, nil)
			p.expect(t, byVXLAN, testLimits[byVXLAN])
			p.carries[0][byRoute] = MTU
			p.run(within, nil)
			p.expect(t, byRoute, MTU)
		})
	}
}

func TestPathOutlastsThePeersAgentAndTheRelay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newPair(2)
		p.run(time.Second, nil)
		stays := func() { p.expect(t, byRoute, MTU) }
		if rapid.Bool().Draw(t, "relay is down") {
			p.carries[0][byRelay], p.carries[1][byRelay] = 0, 0
		}
		p.down[1] = true
		p.run(time.Duration(rapid.IntRange(0, 30000).Draw(t, "ms"))*time.Millisecond, stays)
		p.down[1] = false
		p.sides[1].restart()
		p.run(20*time.Second, stays)
	})
}

func TestProbingIsCheapInALargeCluster(t *testing.T) {
	const peers, minutes = 500, 10
	for name, carries := range map[string][3]int{
		"route": {MTU, MTU, MTU}, "vxlan": {0, MTU, MTU}, "narrow vxlan": {0, 1300, MTU}, "relay": {0, 0, MTU},
	} {
		p := newPair(peers)
		p.carries = [2][3]int{carries, carries}
		p.run(minutes*time.Minute, nil)
		perSecond := p.bytes / 2 * peers / (minutes * 60)
		t.Logf("%s: each machine sends %d kB/s", name, perSecond/1000)
		if perSecond > 250_000 {
			t.Errorf("%s: that is too much", name)
		}
	}
}
