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
	probeEvery = 2 * time.Second
	// probeTimeout is above the two seconds that an API server gives its etcd.
	probeTimeout = 3 * time.Second
)

// ready tells whether the gateway and an API server have passed a probe, and have run ever since.
func (m *member) ready() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	statuses, proven := m.shift.statuses(), time.Unix(0, m.provenAt.Load())
	return !m.shift.isEnding() && runsSince(statuses, plane.Gateway, proven) && runsSince(statuses, plane.APIServer, proven)
}

func runsSince(statuses []supervise.Status, name string, t time.Time) bool {
	return slices.ContainsFunc(statuses, func(s supervise.Status) bool {
		return s.Name == name && s.Running && !s.Suspended && s.Since.Before(t)
	})
}

// watchAPI probes until ctx ends. One failure alone may be a busy host's, and does not count.
func (m *member) watchAPI(ctx context.Context) {
	var last time.Time
	for failures := 0; pause.For(ctx, m.probePause(failures)); {
		if !m.runsAPI() || failures == 0 && m.ready() && time.Since(last) < probeEvery {
			continue
		}
		if last = time.Now(); m.probeAPI(ctx) == nil {
			failures = 0
			m.provenAt.Store(last.UnixNano())
		} else if failures++; failures > 1 {
			m.provenAt.Store(0)
		}
	}
}

// probePause is short while a start is awaited.
func (m *member) probePause(failures int) time.Duration {
	if failures < 20 && !m.ready() {
		return 100 * time.Millisecond
	}
	return 500 * time.Millisecond
}

func (m *member) runsAPI() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return runsSince(m.shift.statuses(), plane.APIServer, time.Now())
}

// probeAPI asks as a new client would: through the gateway, which holds it until an API server is ready.
func (m *member) probeAPI(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	m.mu.Lock()
	order := m.active // Its files are the ones in use.
	m.mu.Unlock()
	req, err := rpc.NewRequest(ctx, order.own.Local().Server, "GET /readyz", nil)
	if err != nil {
		return err
	}
	transport := &http.Transport{TLSClientConfig: order.toAPI, TLSHandshakeTimeout: probeTimeout, DisableKeepAlives: true}
	return rpc.Call(&http.Client{Transport: transport}, req, nil)
}
