//go:build linux

package relay

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/pause"
)

// drainTime lets the host cluster's nodes learn that a stopping front door is to get no more clients.
const drainTime = 5 * time.Second

// Main is the program of a front door's pod.
func Main(ctx context.Context, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("the front door takes no arguments, and got %q; use the image and the manifests of one release", args)
	}
	host, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("this front door runs only in a pod of an installation: %w", err)
	}
	return runPod(ctx, host, drainTime)
}

func runPod(stopping context.Context, host *rest.Config, drain time.Duration) error {
	pods, err := newWatcher(host, true)
	if err != nil {
		return err
	}
	l, err := net.Listen("tcp", ":"+strconv.Itoa(installation.HealthPort))
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(stopping))
	defer stop()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		return run(ctx, Config{Listen: []string{":" + strconv.Itoa(installation.FrontDoorPort)}, Dial: installation.Direct}, pods)
	})
	g.Go(func() error {
		server := &http.Server{Handler: health(stopping, pods), ReadHeaderTimeout: 10 * time.Second}
		defer context.AfterFunc(ctx, func() { server.Close() })()
		if err := server.Serve(l); ctx.Err() == nil {
			return err
		}
		return nil
	})
	select {
	case <-ctx.Done():
	case <-stopping.Done():
		slog.Info("stopping", "after", drain)
		pause.For(ctx, drain)
		stop()
	}
	return g.Wait()
}

func health(stopping context.Context, pods *watcher) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case stopping.Err() != nil:
			http.Error(w, "the front door is stopping", http.StatusServiceUnavailable)
		case !pods.synced():
			http.Error(w, "the front door has not yet read the pods and the Lease of the host cluster; its log says why", http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "ok")
		}
	})
	return mux
}
