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
	// A node that has not answered for both together is out of rotation.
	probeEvery = 500 * time.Millisecond
	probeLimit = 1700 * time.Millisecond
	// restartLimit is how long kube-proxy may take to listen again, as after an upgrade on a busy node.
	restartLimit = 10 * time.Second
	// probeSpacing stretches the probes of health-check ports, so that they stay at 500 a second.
	probeSpacing = 2 * time.Millisecond
	// firstProbeEvery is for a port that kube-proxy is about to open.
	firstProbeEvery = 50 * time.Millisecond
)

// monitor keeps probing a changing set of ports.
type monitor struct {
	changed func() // must not block
	client  *http.Client
	probing sync.WaitGroup

	mu       sync.Mutex
	verdicts health
	stops    map[netip.AddrPort]context.CancelFunc
}

func newMonitor(changed func()) *monitor {
	return &monitor{
		changed: changed, verdicts: health{}, stops: map[netip.AddrPort]context.CancelFunc{},
		client: &http.Client{
			Transport:     &http.Transport{DialContext: dialNode, MaxIdleConns: 2048, IdleConnTimeout: 5 * time.Second, MaxResponseHeaderBytes: 4 << 10},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// dialNode sends a lost SYN again sooner than TCP's second: a router that has just taken over probes before its relay is up.
func dialNode(ctx context.Context, network, address string) (net.Conn, error) {
	type outcome struct {
		conn net.Conn
		err  error
	}
	ctx, cancel := context.WithTimeout(ctx, probeEvery+probeLimit)
	defer cancel()
	attempts := 1
	if target, _ := netip.ParseAddrPort(address); target.Port() == nodePort { // The other ports may be thousands.
		attempts = int(probeLimit / redialAfter)
	}
	first, _ := hedge.First(ctx, make([]struct{}, attempts), redialAfter, func(ctx context.Context, _ struct{}, _ func()) (o outcome, _ error) {
		o.conn, o.err = new(net.Dialer).DialContext(ctx, network, address)
		return o, nil // A refusal is an answer too.
	}, func(late outcome) {
		if late.err == nil {
			late.conn.Close()
		}
	})
	return first.conn, first.err
}

// watch probes just these from now on, until ctx ends, and returns what is known of them.
func (m *monitor) watch(ctx context.Context, targets []netip.AddrPort) health {
	m.mu.Lock()
	defer m.mu.Unlock()
	stale := maps.Clone(m.stops)
	for _, target := range targets {
		delete(stale, target)
		if m.stops[target] == nil {
			ctx, stop := context.WithCancel(ctx)
			m.stops[target], m.verdicts[target] = stop, unknown
			m.probing.Go(func() { m.probe(ctx, target) })
		}
	}
	for target, stop := range stale {
		stop()
		delete(m.stops, target)
		delete(m.verdicts, target)
	}
	return maps.Clone(m.verdicts)
}

// probe believes an answer at once, and silence or a refusal only when it lasts: a kube-proxy that restarts leaves its rules.
func (m *monitor) probe(ctx context.Context, target netip.AddrPort) {
	now, patience := unknown, time.Now().Add(probeEvery+probeLimit)
	var answered time.Time
	for {
		out := now == failing || now == restarting
		if out && time.Until(patience) < probeLimit {
			patience = time.Now().Add(probeLimit)
		}
		every := m.pace(target)
		if ok, err := m.ask(ctx, target, patience); err == nil {
			now, answered, patience = failing, time.Now(), time.Now().Add(every+probeLimit)
			if ok {
				now = passing
			}
		} else if out || time.Until(patience) < probeEvery {
			now = unanswered(now, err, time.Since(answered))
		}
		m.note(ctx, target, now)
		if now == unknown {
			every = firstProbeEvery
		}
		if !pause.For(ctx, every) {
			return
		}
	}
}

// unanswered judges a port whose probes have failed for too long, the last one with err.
func unanswered(was verdict, err error, sinceAnswer time.Duration) verdict {
	if (was == passing || was == restarting) && errors.Is(err, syscall.ECONNREFUSED) && sinceAnswer < restartLimit {
		return restarting
	}
	return failing
}

func (m *monitor) pace(target netip.AddrPort) time.Duration {
	if target.Port() == nodePort {
		return probeEvery
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(probeEvery, time.Duration(len(m.stops))*probeSpacing)
}

func (m *monitor) ask(ctx context.Context, target netip.AddrPort, deadline time.Time) (ok bool, err error) {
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

func (m *monitor) note(ctx context.Context, target netip.AddrPort, v verdict) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() == nil && m.verdicts[target] != v {
		slog.Info("health check", "of", target, "passing", v == passing, "restarting", v == restarting)
		m.verdicts[target] = v
		m.changed()
	}
}
