//go:build linux

package daemon

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// serve answers the service until ctx is canceled.
func (d *daemon) serve(ctx context.Context) error {
	mux := http.NewServeMux()
	for route, handle := range map[string]func(http.ResponseWriter, *http.Request, outcome) error{
		edgepods.RouteAwaitEdge: d.serveAwait, edgepods.RouteAwaitRouter: d.serveAwait,
		edgepods.RouteReport: serveReport, edgepods.RouteLogs: serveLogs,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			o, err := d.outcome(r)
			if err == nil {
				err = handle(w, r, o)
			}
			rpc.Fail(w, err)
		})
	}
	server := &http.Server{
		Addr: fmt.Sprint(":", installation.ControlPort), Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug), // Anyone on the node's networks can fail a handshake.
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			setup := d.setup.Load()
			if setup == nil {
				return nil, errors.New("the edge has no certificate yet")
			}
			return installation.ServiceOnlyTLS(setup.Identity, setup.ServiceCA)
		}},
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.ListenAndServeTLS("", ""); ctx.Err() == nil {
		return err
	}
	return nil
}

func (d *daemon) outcome(r *http.Request) (outcome, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	o, held := d.outcomes[r.PathValue("id")]
	if !held {
		return o, &rpc.Error{Status: http.StatusConflict, Message: "this edge does not hold the cluster"}
	}
	return o, nil
}

func (d *daemon) serveAwait(_ http.ResponseWriter, r *http.Request, o outcome) error {
	for {
		comparison, err := resourceversion.CompareResourceVersion(o.version, r.PathValue("version"))
		switch {
		case err != nil:
			return err
		case comparison >= 0 && r.Pattern == edgepods.RouteAwaitRouter:
			return o.errRouter
		case comparison >= 0:
			return o.errEdge
		}
		if !pause.For(r.Context(), 5*time.Millisecond) {
			return r.Context().Err()
		}
		if o, err = d.outcome(r); err != nil {
			return err
		}
	}
}

func serveReport(w http.ResponseWriter, r *http.Request, o outcome) (err error) {
	report := dataplane.Report{}
	if o.router != nil {
		if report, err = o.router.dir.Report(r.Context()); err != nil {
			return err
		}
	}
	return json.NewEncoder(w).Encode(report)
}

func serveLogs(w http.ResponseWriter, r *http.Request, o outcome) error {
	if lines, _ := strconv.Atoi(r.PathValue("lines")); o.router != nil { // Without a number, all that is kept.
		o.router.logBuffer.tail(r.Context(), rpc.Flushing{ResponseWriter: w}, lines, r.PathValue("follow") == "true")
	}
	return nil
}
