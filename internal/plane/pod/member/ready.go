package member

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

const (
	probeInterval = 2 * time.Second
	// probeTimeout is above the two seconds that an API server gives its etcd.
	probeTimeout = 3 * time.Second
)

// ready reports whether the gateway and an API server have passed a probe, and have run ever since.
func (m *member) ready() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	statuses := m.supervision.statuses()
	probedAt := time.Unix(0, m.lastGoodProbe.Load())
	return !m.supervision.stopRequested() && runsSince(statuses, plane.Gateway, probedAt) && runsSince(statuses, plane.APIServer, probedAt)
}

func runsSince(statuses []supervise.Status, name string, t time.Time) bool {
	return slices.ContainsFunc(statuses, func(s supervise.Status) bool {
		return s.Name == name && s.Running && !s.Suspended && s.Since.Before(t)
	})
}

// watchAPI probes until ctx is cancelled. A single failure may only mean that the host is busy, and does not count.
func (m *member) watchAPI(ctx context.Context) {
	var last time.Time
	for failures := 0; pause.For(ctx, m.probeDelay(failures)); {
		if !m.runsAPI() || failures == 0 && m.ready() && time.Since(last) < probeInterval {
			continue
		}
		last = time.Now()
		if m.probeAPI(ctx) == nil {
			failures = 0
			m.lastGoodProbe.Store(last.UnixNano())
			continue
		}
		failures++
		if failures > 1 {
			m.lastGoodProbe.Store(0)
		}
	}
}

// probeDelay returns the time until the next check, which is short while the API server is expected to start.
func (m *member) probeDelay(failures int) time.Duration {
	if failures < 20 && !m.ready() {
		return 100 * time.Millisecond
	}
	return 500 * time.Millisecond
}

func (m *member) runsAPI() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return runsSince(m.supervision.statuses(), plane.APIServer, time.Now())
}

// probeAPI connects as a new client would: through the gateway, which makes it wait until an API server is ready.
func (m *member) probeAPI(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	m.mu.Lock()
	desired := m.active // Its files are the ones in use.
	m.mu.Unlock()
	req, err := rpc.NewRequest(ctx, desired.own.LocalAccess().Server, "GET /readyz", nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{TLSClientConfig: desired.toAPI, TLSHandshakeTimeout: probeTimeout, DisableKeepAlives: true}
	return rpc.Call(&http.Client{Transport: transport}, req, nil)
}
