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
	// holdTime is how long a client waits for the API server. Most give up their handshake after 10 s.
	holdTime     = 9 * time.Second
	probeEvery   = 25 * time.Millisecond
	probeTimeout = 5 * time.Second
	// An API server that answers this soon will be ready well within holdTime. Its controllers may then start,
	// and do their own set-up while they are held. On a slower host they would give up waiting.
	briskStart = 4 * time.Second
)

var (
	errNotReady = errors.New("the API server is not ready")
	errStarting = errors.New("/readyz answers")
)

// apiServer knows whether the API server is ready, and holds clients back while it is not.
type apiServer struct {
	routes *atomic.Pointer[routes]
	doubt  chan struct{} // asks for probes

	mu      sync.Mutex
	ready   string        // the address that passed a probe and has refused no connection since
	served  bool          // some address has been ready
	changed chan struct{} // closed, and replaced, when a probe passes

	clients shedding
}

func newAPIServer(r *atomic.Pointer[routes]) *apiServer {
	return &apiServer{routes: r, doubt: make(chan struct{}, 1), changed: make(chan struct{})}
}

func (g *gateway) serveLocal(ctx context.Context, c net.Conn) { g.toAPI(ctx, c, nil, nil) }

// toAPI dials the API server, unless server is a connection to it already.
func (g *gateway) toAPI(ctx context.Context, client, server net.Conn, hello []byte) {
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

// dial calls holding if the client has to wait.
func (a *apiServer) dial(ctx context.Context, holding func()) (net.Conn, error) {
	dialer := net.Dialer{Timeout: holdTime, KeepAlive: -1}
	held := time.After(holdTime)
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
		case <-time.After(reloadEvery): // A predecessor that restarts is not probed.
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-held:
			if !served {
				return nil, errNotReady
			}
			// Its roles are set up by now, and an ailing server can say more than a closed connection does.
			return dialer.DialContext(ctx, "tcp", a.routes.Load().APIServer)
		}
	}
}

// recheck has watch look whether the API server is still the one that was ready.
func (a *apiServer) recheck() {
	select {
	case a.doubt <- struct{}{}:
	default:
	}
}

func (a *apiServer) isReady() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ready == a.routes.Load().APIServer
}

// watch probes at the start, and whenever a client finds the API server gone or moved.
func (a *apiServer) watch(ctx context.Context, readyFile string) error {
	announce := func(address string) error {
		if readyFile == "" {
			return nil
		}
		if err := atomicfile.WriteDerived(readyFile, []byte(address), 0o644); err != nil {
			return err
		}
		return os.Chtimes(readyFile, time.Time{}, time.Now()) // Also for a new process at the old address.
	}
	almost := sync.OnceFunc(func() { _ = announce("") }) // A failure is returned below.
	for {
		address, ok := a.awaitReady(ctx, almost)
		if !ok {
			return nil
		}
		slog.Info("the API server is ready", "address", address)
		a.mu.Lock()
		a.ready, a.served = address, true
		close(a.changed)
		a.changed = make(chan struct{})
		a.mu.Unlock()
		almost = func() {}
		if err := announce(address); err != nil {
			return err
		}
		a.awaitDoubt(ctx)
	}
}

// awaitDoubt also returns after a while if the predecessor is not ended: its successor may have restarted unseen.
// Where other API servers could take over, it keeps asking this one.
func (a *apiServer) awaitDoubt(ctx context.Context) {
	var p prober
	defer p.close()
	for a.isReady() {
		var again, check <-chan time.Time
		if r := a.routes.Load(); r.Predecessor != "" {
			again = time.After(3 * time.Second)
		} else if r.Gateways > 1 {
			check = time.After(checkEvery)
		}
		select {
		case <-a.doubt:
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

func (a *apiServer) awaitReady(ctx context.Context, almost func()) (address string, ok bool) {
	var p prober
	defer p.close()
	start, nextReport, nextShed := time.Now(), 10*time.Second, shedAfter
	for {
		r := a.routes.Load()
		err := p.probe(ctx, &r.Config)
		if err == nil {
			return r.APIServer, true
		}
		wait, waited := probeEvery, time.Since(start)
		if errors.Is(err, errStarting) && waited < briskStart {
			almost()
		}
		if waited > nextShed && r.Gateways > 1 && r.Predecessor == "" {
			nextShed = waited + shedEvery
			a.clients.shed()
		}
		if waited > time.Minute {
			wait *= 10 // This is no ordinary start.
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
