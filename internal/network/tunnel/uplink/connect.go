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
	// maxPause, with a handshake, is how late the agent can be when the network returns.
	maxPause = time.Second
	// The first dial may take long, as a slow resolver or proxy needs. Those beside it are only there
	// because TCP waits longer and longer before it tries again.
	patientDial = 30 * time.Second
	hastyDial   = 2 * time.Second
	// firstHedge is short, since a Service or load balancer in front of the front doors may pick one whose host has just died.
	firstHedge = 100 * time.Millisecond
)

// keep makes one session after another, and has each run, until ctx ends.
func (l *Link) keep(ctx context.Context, lane int, role tunnel.Role, opts tunnel.Options, failed func(error), run func(*tunnel.Session)) {
	for failures := 0; ; failures++ {
		if s, err := l.connect(ctx, lane, role, opts, failed); err == nil {
			start := time.Now()
			if run(s); time.Since(start) > 2*maxPause {
				failures = 0
			}
		} else if ctx.Err() == nil {
			failed(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause(failures, rand.Float64())):
		}
	}
}

// pause spreads out agents that lost their gateway at the same instant. chance is from 0 to 1.
func pause(failures int, chance float64) time.Duration {
	most := maxPause >> max(0, 2-failures)
	return most/4 + time.Duration(chance*float64(most-most/4))
}

func (l *Link) connect(ctx context.Context, lane int, role tunnel.Role, opts tunnel.Options, failed func(error)) (*tunnel.Session, error) {
	name, err := l.nameOf(ctx, lane)
	if err != nil {
		return nil, err
	}
	c, err := dialPersistently(ctx, l.config.FrontDoor, failed)
	if err != nil {
		return nil, err
	}
	config := l.config.TLS().Clone()
	config.ServerName = name
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	s, err := tunnel.Connect(ctx, c, config, tunnel.Hello{Role: role, Version: l.config.Version, Instance: l.instance}, opts)
	if err != nil {
		return nil, fmt.Errorf("connect to the gateway at %s: %w%s", l.config.FrontDoor, err, remedy(err))
	}
	return s, nil
}

// dialPersistently adds fresh dials while the first one hangs, quickly at first and then about once a second, and takes whichever connects.
func dialPersistently(ctx context.Context, hostPort string, failed func(error)) (net.Conn, error) {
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
		case results <- result{c, err, limit == patientDial}:
		case <-ctx.Done():
			if c != nil {
				c.Close()
			}
		}
	}
	dials.Go(func() { dial(patientDial) })
	began, another := time.Now(), time.NewTimer(firstHedge)
	defer another.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-another.C:
			dials.Go(func() { dial(hastyDial) })
			another.Reset(min(max(firstHedge, time.Since(began)/3), maxPause/2+rand.N(maxPause/2)))
		case r := <-results:
			if r.err == nil || r.final {
				return r.conn, r.err
			}
			failed(r.err)
		}
	}
}
