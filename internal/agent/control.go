package agent

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// serveControl serves the service's requests. The gateway lets no other client through.
func (a *agent) serveControl(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.Handle(agentapi.RouteAgentMetrics, promhttp.HandlerFor(a.metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc(agentapi.RouteAgentLogs, a.serveLogs)
	a.handleVolumes(mux)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(a.link.Control()); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *agent) serveLogs(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	lines, _ := strconv.Atoi(query.Get("lines"))
	follow, _ := strconv.ParseBool(query.Get("follow"))
	err := supervise.Tail(r.Context(), rpc.Flushing{ResponseWriter: w}, a.dir.Logs(), query.Get("component"), lines, follow)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
