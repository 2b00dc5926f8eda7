//go:build linux

package uplink

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/network/tunnel"
)

const (
	handshakeTimeout = 10 * time.Second
	// maxBackoff, plus a handshake, is how long the agent can take to reconnect when the network returns.
	maxBackoff = time.Second
	// The first dial may take as long as a slow resolver or proxy needs. The extra dials exist only because TCP waits
	// longer and longer before it retries.
	firstDialTimeout = 30 * time.Second
	extraDialTimeout = 2 * time.Second
	// firstHedgeDelay is short, since a Service or load balancer in front of the front doors may pick one whose host has just died.
	firstHedgeDelay = 100 * time.Millisecond
)

// maintainSession connects and runs one session after another, until ctx is canceled.
func (l *Uplink) maintainSession(
	ctx context.Context, index int, role tunnel.Role, opts tunnel.Options, failed func(error), run func(*tunnel.Session),
) {
	for failures := 0; ; failures++ {
		if s, err := l.connect(ctx, index, role, opts, failed); err == nil {
			start := time.Now()
			run(s)
			if time.Since(start) > 2*maxBackoff {
				failures = 0
			}
		} else if ctx.Err() == nil {
			failed(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(backoff(failures, rand.Float64())):
		}
	}
}

// backoff spreads out agents that lost their gateway at the same instant. chance is from 0 to 1.
func backoff(failures int, chance float64) time.Duration {
	most := maxBackoff >> max(0, 2-failures)
	return most/4 + time.Duration(chance*float64(most-most/4))
}

func (l *Uplink) connect(ctx context.Context, index int, role tunnel.Role, opts tunnel.Options, failed func(error)) (*tunnel.Session, error) {
	name, err := l.serverName(ctx, index)
	if err != nil {
		return nil, err
	}
	c, err := dialHedged(ctx, l.config.FrontDoor, failed)
	if err != nil {
		return nil, err
	}
	config := l.config.TLS().Clone()
	config.ServerName = name
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	s, err := tunnel.Connect(ctx, c, config, tunnel.Hello{Role: role, Version: l.config.Version, Instance: l.instance}, opts)
	if err != nil {
		return nil, fmt.Errorf("connect to the gateway at %s: %w%s", l.config.FrontDoor, err, handshakeHint(err))
	}
	return s, nil
}

// dialHedged starts extra dials while the first one hangs, quickly at first and then about once a second, and returns
// whichever connects.
func dialHedged(ctx context.Context, hostPort string, failed func(error)) (net.Conn, error) {
	type result struct {
		conn  net.Conn
		err   error
		final bool
	}
	var dials sync.WaitGroup
	defer dials.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan result)
	dial := func(limit time.Duration) {
		limited, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		c, err := DialFrontDoor(limited, hostPort)
		select {
		case results <- result{c, err, limit == firstDialTimeout}:
		case <-ctx.Done():
			if c != nil {
				c.Close()
			}
		}
	}
	dials.Go(func() { dial(firstDialTimeout) })
	began, another := time.Now(), time.NewTimer(firstHedgeDelay)
	defer another.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-another.C:
			dials.Go(func() { dial(extraDialTimeout) })
			another.Reset(min(max(firstHedgeDelay, time.Since(began)/3), maxBackoff/2+rand.N(maxBackoff/2)))
		case r := <-results:
			if r.err == nil || r.final {
				return r.conn, r.err
			}
			failed(r.err)
		}
	}
}
