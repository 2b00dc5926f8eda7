//go:build linux

package gateway

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/base/hedge"
	"github.com/wetdock/wetdock/internal/network/tunnel"
)

const (
	// dialTimeout is longer than an agent's own timeout, whose error says more. The API server has no timeout.
	dialTimeout = 15 * time.Second
	// A target that any agent may dial is tried through up to maxTries agents. Each attempt starts
	// when the previous one has failed or has taken hedgeDelay.
	maxTries   = 8
	hedgeDelay = time.Second
)

var errNoAnswer = fmt.Errorf("the agent gave no answer within %v", dialTimeout)

// dial connects to hostPort through the right agent. Its errors are written for users.
func (g *gateway) dial(ctx context.Context, hostPort string) (st *tunnel.Stream, err error) {
	defer func(start time.Time) { g.metrics.observeDial(time.Since(start), err) }(time.Now())
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	r := g.routes.Load()
	m, host, known := r.route(host)
	if !known {
		r = g.reload()
		m, host, _ = r.route(host)
	}
	if m != nil {
		return g.dialMachine(ctx, m.ID, tunnel.KindDial, net.JoinHostPort(host, port))
	}
	candidates := g.agents.pickRandom(maxTries)
	if len(candidates) == 0 {
		return nil, fmt.Errorf("no node is connected to the control plane, so nothing can reach %s; see wetdock node list %s",
			hostPort, r.ClusterName)
	}
	return dialAny(ctx, candidates, hostPort)
}

func (g *gateway) dialMachine(ctx context.Context, id string, kind tunnel.Kind, target string) (*tunnel.Stream, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dialTimeout, errNoAnswer)
	defer cancel()
	for {
		c, err := g.agents.tunnelOf(id)
		if err != nil {
			return nil, err
		}
		// If the tunnel closes meanwhile, the next iteration finds the new tunnel, or reports since when there is none.
		if st, err := c.dial(ctx, kind, target); !errors.Is(err, tunnel.ErrClosed) {
			return st, err
		}
	}
}

func (c candidate) dial(ctx context.Context, kind tunnel.Kind, target string) (*tunnel.Stream, error) {
	st, err := c.session.Dial(ctx, kind, target)
	if err != nil {
		return nil, fmt.Errorf("on node %q: %w", c.name, err)
	}
	return st, nil
}

// dialAny returns the first stream that one of the candidates opens, or the first agent's error.
func dialAny(ctx context.Context, candidates []candidate, target string) (*tunnel.Stream, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, dialTimeout, errNoAnswer)
	defer cancel()
	st, failures := hedge.First(ctx, candidates, hedgeDelay, func(ctx context.Context, c candidate, _ func()) (*tunnel.Stream, error) {
		return c.dial(ctx, tunnel.KindDial, target)
	}, func(st *tunnel.Stream) { st.Close() })
	if len(failures) == 0 {
		return st, nil
	}
	return nil, failures[max(0, slices.IndexFunc(failures, func(err error) bool { return !errors.Is(err, tunnel.ErrClosed) }))]
}
