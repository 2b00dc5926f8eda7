package frontdoor

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cluster/watchdog"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxHold bounds how long a new front door holds back the clients of the management API. The service is one of them.
const maxHold = time.Minute

// ServiceProbe returns a health check of the service. It skips TLS verification, since the response is not secret,
// and compares the service's ID instead.
func ServiceProbe(set settings.Settings, timeout time.Duration) func(context.Context) bool {
	client := &http.Client{Timeout: timeout, Transport: &http.Transport{
		IdleConnTimeout: 10 * time.Second, TLSClientConfig: &tls.Config{ServerName: wire.ServiceName, InsecureSkipVerify: true},
	}}
	return func(ctx context.Context) bool {
		var info userapi.ServiceInfo
		req, err := rpc.NewRequest(ctx, "https://"+set.Loopback(), userapi.RouteVersion, nil)
		return err == nil && rpc.Call(client, req, &info) == nil && info.ID == set.ID
	}
}

// MarkDown records in the management API, if that still runs, that the home's service has stopped.
func MarkDown(ctx context.Context, h home.Home) error {
	config, err := clientcmd.BuildConfigFromFlags("", h.ClientConfig())
	if err != nil {
		return err
	}
	return watchdog.MarkUnknown(ctx, config, watchdog.ServiceDown)
}

// hostWatchdog runs in the front door, which outlives the service. After a reboot or a power cut, the management API
// comes back with the conditions that it last stored, so its clients wait until those are set to Unknown.
type hostWatchdog struct {
	home     home.Home
	settings settings.Settings
	opened   chan struct{} // closed by run, once clients may connect
	own      sync.Map      // the local addresses of the connections that reset the conditions
}

func newHostWatchdog(h home.Home, set settings.Settings) *hostWatchdog {
	return &hostWatchdog{home: h, settings: set, opened: make(chan struct{})}
}

// hold implements frontdoor.Config.Hold. It blocks the management API's other clients until the conditions are reset.
func (w *hostWatchdog) hold(ctx context.Context, planeID string, client net.Addr) {
	if _, own := w.own.Load(client.String()); own || planeID != w.settings.ID {
		return
	}
	select {
	case <-w.opened:
	case <-ctx.Done():
	}
}

func (w *hostWatchdog) run(ctx context.Context) {
	// If the service answers, only the front door has restarted.
	if !ServiceProbe(w.settings, 500*time.Millisecond)(ctx) {
		if err := w.markStarting(ctx); err != nil && !apierrors.IsNotFound(err) && ctx.Err() == nil {
			slog.Warn("cannot withdraw the clusters' Ready conditions", "error", err)
		}
	}
	close(w.opened)
	watchdog.Watch(ctx, ServiceProbe(w.settings, watchdog.StaleAfter), func(ctx context.Context) error { return MarkDown(ctx, w.home) })
}

// markStarting waits for the management API, and marks the conditions as Unknown.
// It gives up if the API refuses the request, since the service must be able to connect and repair it.
func (w *hostWatchdog) markStarting(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", w.home.ClientConfig())
	if err != nil {
		return err
	}
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if err == nil {
			w.own.Store(conn.LocalAddr().String(), true)
		}
		return conn, err
	}
	_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, maxHold, true, func(ctx context.Context) (bool, error) {
		err = watchdog.MarkUnknown(ctx, config, watchdog.ServiceStarting)
		return !notServingYet(err), nil
	})
	return err
}

// notServingYet distinguishes the failures of an API server that is still starting from its refusals.
func notServingYet(err error) bool {
	_, unreachable := errors.AsType[*net.OpError](err)
	return unreachable || errors.Is(err, io.EOF) || errors.Is(err, context.DeadlineExceeded) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
}
