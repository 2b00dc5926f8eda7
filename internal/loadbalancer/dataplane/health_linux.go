package dataplane

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/wetdock/wetdock/internal/base/hedge"
	"github.com/wetdock/wetdock/internal/base/pause"
)

const (
	redialAfter = 250 * time.Millisecond
	// A node that has not answered for the sum of these two is taken out of rotation.
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 1700 * time.Millisecond
	// restartTimeout is how long kube-proxy may take to listen again, as after an upgrade on a busy node.
	restartTimeout = 10 * time.Second
	// probeSpacing stretches the probes of health-check ports, so that they stay at 500 a second.
	probeSpacing = 2 * time.Millisecond
	// firstProbeInterval is for a port that kube-proxy is about to open.
	firstProbeInterval = 50 * time.Millisecond
)

// monitor keeps probing a changing set of ports.
type monitor struct {
	changed func() // must not block
	client  *http.Client
	probing sync.WaitGroup

	mu     sync.Mutex
	states health
	stops  map[netip.AddrPort]context.CancelFunc
}

func newMonitor(changed func()) *monitor {
	return &monitor{
		changed: changed, states: health{}, stops: map[netip.AddrPort]context.CancelFunc{},
		client: &http.Client{
			Transport: &http.Transport{
				DialContext: dialNode, MaxIdleConns: 2048, IdleConnTimeout: 5 * time.Second, MaxResponseHeaderBytes: 4 << 10,
			},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// dialNode resends a lost SYN sooner than TCP's one second, because a router that has just taken over probes before its relay is up.
func dialNode(ctx context.Context, network, address string) (net.Conn, error) {
	type dialResult struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithTimeout(ctx, probeInterval+probeTimeout)
	defer cancel()
	attempts := 1
	if target, _ := netip.ParseAddrPort(address); target.Port() == healthzPort { // There may be thousands of the other ports.
		attempts = int(probeTimeout / redialAfter)
	}
	first, _ := hedge.First(ctx, make([]struct{}, attempts), redialAfter,
		func(ctx context.Context, _ struct{}, _ func()) (o dialResult, _ error) {
			o.conn, o.err = new(net.Dialer).DialContext(ctx, network, address)
			return o, nil // A refusal is an answer too.
		}, func(late dialResult) {
			if late.err == nil {
				late.conn.Close()
			}
		})
	return first.conn, first.err
}

// watch probes exactly these targets from now on, until ctx is canceled, and returns their current states.
func (m *monitor) watch(ctx context.Context, targets []netip.AddrPort) health {
	m.mu.Lock()
	defer m.mu.Unlock()
	stale := maps.Clone(m.stops)
	for _, target := range targets {
		delete(stale, target)
		if m.stops[target] == nil {
			ctx, stop := context.WithCancel(ctx)
			m.stops[target] = stop
			m.states[target] = unknown
			m.probing.Go(func() { m.probe(ctx, target) })
		}
	}
	for target, stop := range stale {
		stop()
		delete(m.stops, target)
		delete(m.states, target)
	}
	return maps.Clone(m.states)
}

// probe checks one target in a loop. An answer counts at once, but silence or a refusal counts only if it lasts, because
// a restarting kube-proxy leaves its rules in place.
func (m *monitor) probe(ctx context.Context, target netip.AddrPort) {
	state := unknown
	deadline := time.Now().Add(probeInterval + probeTimeout)
	var answered time.Time
	for {
		outOfRotation := state == failing || state == restarting
		if outOfRotation && time.Until(deadline) < probeTimeout {
			deadline = time.Now().Add(probeTimeout)
		}
		interval := m.interval(target)
		if ok, err := m.check(ctx, target, deadline); err == nil {
			state = failing
			answered = time.Now()
			deadline = time.Now().Add(interval + probeTimeout)
			if ok {
				state = passing
			}
		} else if outOfRotation || time.Until(deadline) < probeInterval {
			state = stateAfterTimeout(state, err, time.Since(answered))
		}
		m.setState(ctx, target, state)
		if state == unknown {
			interval = firstProbeInterval
		}
		if !pause.For(ctx, interval) {
			return
		}
	}
}

// stateAfterTimeout returns the state of a port whose probes have failed for too long. err is the last probe's error.
func stateAfterTimeout(was probeState, err error, sinceAnswer time.Duration) probeState {
	if (was == passing || was == restarting) && errors.Is(err, syscall.ECONNREFUSED) && sinceAnswer < restartTimeout {
		return restarting
	}
	return failing
}

func (m *monitor) interval(target netip.AddrPort) time.Duration {
	if target.Port() == healthzPort {
		return probeInterval
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(probeInterval, time.Duration(len(m.stops))*probeSpacing)
}

func (m *monitor) check(ctx context.Context, target netip.AddrPort, deadline time.Time) (ok bool, err error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+target.String()+"/healthz", nil)
	if err != nil {
		return false, err
	}
	resp, err := m.client.Do(req)
	if err != nil {
		return false, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, io.LimitReader(resp.Body, 4<<10))
	return resp.StatusCode == http.StatusOK, err
}

func (m *monitor) setState(ctx context.Context, target netip.AddrPort, v probeState) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() == nil && m.states[target] != v {
		slog.Info("health check", "of", target, "passing", v == passing, "restarting", v == restarting)
		m.states[target] = v
		m.changed()
	}
}
