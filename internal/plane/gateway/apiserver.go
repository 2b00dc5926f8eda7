//go:build linux

package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/network/tunnel"
)

const (
	// holdTimeout is how long a client waits for the API server. Most clients give up their handshake after 10 s.
	holdTimeout   = 9 * time.Second
	probeInterval = 25 * time.Millisecond
	probeTimeout  = 5 * time.Second
	// An API server that answers within fastStart will be ready well within holdTimeout. The controllers may then start, and
	// initialize while their connections are held. On a slower host they would time out.
	fastStart = 4 * time.Second
)

var (
	errNotReady = errors.New("the API server is not ready")
	errStarting = errors.New("/readyz answers")
)

// apiServer tracks whether the API server is ready, and makes clients wait while it is not.
type apiServer struct {
	routes   *atomic.Pointer[routes]
	rechecks chan struct{} // requests a new probe

	mu      sync.Mutex
	ready   string        // the address that passed a probe and has refused no connection since
	served  bool          // some address has been ready
	changed chan struct{} // closed, and replaced, when a probe passes

	clients shedder
}

func newAPIServer(r *atomic.Pointer[routes]) *apiServer {
	return &apiServer{routes: r, rechecks: make(chan struct{}, 1), changed: make(chan struct{})}
}

func (g *gateway) serveLocal(ctx context.Context, c net.Conn) { g.proxyToAPI(ctx, c, nil, nil) }

// proxyToAPI connects a client to the API server. It dials unless server is already such a connection.
func (g *gateway) proxyToAPI(ctx context.Context, client, server net.Conn, hello []byte) {
	defer client.Close()
	if server == nil {
		var err error
		if server, err = g.api.dial(ctx, func() {}); err != nil {
			return
		}
	}
	defer server.Close()
	defer context.AfterFunc(ctx, func() {
		client.Close()
		server.Close()
	})()
	g.metrics.clients.Inc()
	defer g.metrics.clients.Dec()
	if _, err := server.Write(hello); err == nil {
		tunnel.Join(client, server)
	}
}

// dial connects to the API server once it is ready. It calls holding if the client has to wait.
func (a *apiServer) dial(ctx context.Context, holding func()) (net.Conn, error) {
	dialer := net.Dialer{Timeout: holdTimeout, KeepAlive: -1}
	held := time.After(holdTimeout)
	for first := true; ; first = false {
		r := a.routes.Load()
		address := r.APIServer
		a.mu.Lock()
		ready, served, changed := a.ready == address, a.served, a.changed
		a.mu.Unlock()
		if ready {
			c, err := dialer.DialContext(ctx, "tcp", address)
			if err == nil || ctx.Err() != nil {
				return c, err
			}
			a.mu.Lock()
			if a.changed == changed {
				a.ready = ""
			}
			a.mu.Unlock()
		}
		a.recheck()
		if r.Predecessor != "" {
			if c, err := dialer.DialContext(ctx, "tcp", r.Predecessor); err == nil {
				return c, nil
			}
		}
		if first {
			holding()
		}
		select {
		case <-time.After(reloadInterval): // A predecessor that restarts is not probed.
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-held:
			if !served {
				return nil, errNotReady
			}
			// Its RBAC roles exist by now, and an unhealthy server's error says more than a closed connection.
			return dialer.DialContext(ctx, "tcp", a.routes.Load().APIServer)
		}
	}
}

// recheck asks watch to check whether the API server is still the one that was ready.
func (a *apiServer) recheck() {
	select {
	case a.rechecks <- struct{}{}:
	default:
	}
}

func (a *apiServer) isReady() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ready == a.routes.Load().APIServer
}

// watch probes at the start, and whenever a client finds that the API server has stopped or moved.
func (a *apiServer) watch(ctx context.Context, readyFile string) error {
	writeReadyFile := func(address string) error {
		if readyFile == "" {
			return nil
		}
		if err := atomicfile.WriteDerived(readyFile, []byte(address), 0o644); err != nil {
			return err
		}
		return os.Chtimes(readyFile, time.Time{}, time.Now()) // The time must also change for a new process at the old address.
	}
	almostReady := sync.OnceFunc(func() { _ = writeReadyFile("") }) // The call below returns any error.
	for {
		address, ok := a.awaitReady(ctx, almostReady)
		if !ok {
			return nil
		}
		slog.Info("the API server is ready", "address", address)
		a.mu.Lock()
		a.ready, a.served = address, true
		close(a.changed)
		a.changed = make(chan struct{})
		a.mu.Unlock()
		almostReady = func() {}
		if err := writeReadyFile(address); err != nil {
			return err
		}
		a.awaitRecheck(ctx)
	}
}

// awaitRecheck returns when the API server must be probed again. It also returns after a while if the
// predecessor still runs, since the successor may have restarted unnoticed. If other replicas could take
// over, it probes this API server periodically.
func (a *apiServer) awaitRecheck(ctx context.Context) {
	var p prober
	defer p.close()
	for a.isReady() {
		var again, check <-chan time.Time
		if r := a.routes.Load(); r.Predecessor != "" {
			again = time.After(3 * time.Second)
		} else if r.Gateways > 1 {
			check = time.After(checkInterval)
		}
		select {
		case <-a.rechecks:
		case <-check:
			if err := p.probe(ctx, &a.routes.Load().Config); err != nil && ctx.Err() == nil {
				slog.Warn("the API server is no longer ready", "error", err)
				a.mu.Lock()
				a.ready = ""
				a.mu.Unlock()
			}
		case <-again:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (a *apiServer) awaitReady(ctx context.Context, almostReady func()) (address string, ok bool) {
	var p prober
	defer p.close()
	start := time.Now()
	nextReport, nextShed := 10*time.Second, shedAfter
	for {
		r := a.routes.Load()
		err := p.probe(ctx, &r.Config)
		if err == nil {
			return r.APIServer, true
		}
		wait := probeInterval
		waited := time.Since(start)
		if errors.Is(err, errStarting) && waited < fastStart {
			almostReady()
		}
		if waited > nextShed && r.Gateways > 1 && r.Predecessor == "" {
			nextShed = waited + shedInterval
			a.clients.shed()
		}
		if waited > time.Minute {
			wait *= 10 // This is not an ordinary start, so probe less often.
		}
		if waited > nextReport {
			nextReport = 2 * waited
			slog.Warn("the API server is still not ready", "error", err)
		}
		if !pause.For(ctx, wait) {
			return "", false
		}
	}
}
