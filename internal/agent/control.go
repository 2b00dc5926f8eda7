package agent

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wetdock/wetdock/internal/supervise"
	"github.com/wetdock/wetdock/internal/wire"
)

// A cluster's admin can name a PersistentVolume, and that name becomes a path here.
var volumeName = regexp.MustCompile(`^pvc-[0-9a-f-]{36}$`)

// serveControl answers the service. The gateway lets nobody else through to it.
func (a *agent) serveControl(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.Handle(wire.RouteAgentMetrics, promhttp.HandlerFor(a.metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc(wire.RouteAgentLogs, a.serveLogs)
	mux.HandleFunc(wire.RouteMakeVolume, a.onVolume(func(path string) error {
		// Only root passes the parent. The folder itself must suit a pod of any user.
		return errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, 0o777))
	}))
	mux.HandleFunc(wire.RouteRemoveVolume, a.onVolume(os.RemoveAll))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(a.link.Control()); ctx.Err() == nil {
		return err
	}
	return nil
}

func (a *agent) onVolume(act func(path string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !volumeName.MatchString(r.PathValue("name")) {
			http.Error(w, "wetdock makes no volume of this name", http.StatusBadRequest)
			return
		}
		path := filepath.Join(a.dir.Volumes(), r.PathValue("name"))
		if err := act(path); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(wire.Volume{Path: path}) // The service asks again.
	}
}

func (a *agent) serveLogs(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	lines, _ := strconv.Atoi(query.Get("lines"))
	follow, _ := strconv.ParseBool(query.Get("follow"))
	if err := supervise.Tail(r.Context(), wire.Flushing{ResponseWriter: w}, a.dir.Logs(), query.Get("component"), lines, follow); err != nil && !errors.Is(err, fs.ErrNotExist) {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}
