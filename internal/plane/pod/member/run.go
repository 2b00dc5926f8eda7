package member

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/staging"
)

// What a member keeps on its volume, besides the audit log.
const (
	logDir    = plane.DataDir + "/logs"
	binaryDir = plane.DataDir + "/programs"
)

var data = staging.In(plane.DataDir, plane.DataDir)

type member struct {
	// desired is the latest desired state. It is never nil, and is replaced under mu.
	desired  atomic.Pointer[accepted]
	binaries binaryFinder
	wake     chan struct{} // never closed
	// lastGoodProbe is when the latest successful probe of the API server began, in Unix nanoseconds. It is zero once probes fail.
	lastGoodProbe atomic.Int64

	staging sync.Mutex // held while the staged or the previous data changes; taken before mu

	mu sync.Mutex
	state
}

// Main is the main function of a member's pod.
func Main(ctx context.Context, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("a member takes no arguments, but got %q; use the image and the manifests of one release", args)
	}
	m := &member{wake: make(chan struct{}, 1)}
	m.binaries.volume = &binaries.Store{Dir: binaryDir}
	if err := m.loadDesiredState(); err != nil {
		return err
	}
	// A stopping etcd transfers its leadership, for which it must still reach its peers.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	g, serving := errgroup.WithContext(serving)
	g.Go(func() error { return m.serveControl(serving) })
	g.Go(func() error { return m.serveHealth(serving) })
	g.Go(func() error { return m.proxyPeers(serving) })

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(serving, cancel)()
	g.Go(func() error { m.watchAPI(ctx); return nil })
	g.Go(func() error { m.watchSecret(ctx); return nil })
	for pause.OrWake(ctx, m.reconcile(), m.wake) {
	}
	slog.Info("stopping")
	<-m.shutDown()
	stop()
	return g.Wait()
}

func (m *member) wakeUp() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *member) serveHealth(ctx context.Context) error {
	return installation.ServeHealth(ctx, func() error {
		if !m.ready() {
			return errors.New("the API server is not ready")
		}
		return nil
	})
}

// keepAlive closes an idle connection to a dead host within five seconds.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: 3}

func listen(ctx context.Context, address string) (net.Listener, error) {
	return (&net.ListenConfig{KeepAliveConfig: keepAlive}).Listen(ctx, "tcp", address)
}

func serve(ctx context.Context, l net.Listener, h http.Handler) error {
	server := &http.Server{
		Handler: h, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), // Each bare connection is a failed handshake.
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
