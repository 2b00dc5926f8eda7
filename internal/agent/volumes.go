package agent

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

func (a *agent) handleVolumes(mux *http.ServeMux) {
	mux.HandleFunc(agentapi.RouteMakeVolume, a.onVolume(func(path string) error {
		// Only root passes the parent. The folder itself must suit a pod of any user.
		return errors.Join(a.dir.ProtectVolumes(), os.MkdirAll(path, 0o700), os.Chmod(path, 0o777))
	}))
	mux.HandleFunc(agentapi.RouteRemoveVolume, a.onVolume(os.RemoveAll))
	mux.HandleFunc(agentapi.RouteListVolumes, func(w http.ResponseWriter, _ *http.Request) {
		names, err := ondisk.List(a.dir.Volumes())
		if rpc.Fail(w, err); err == nil {
			_ = json.NewEncoder(w).Encode(agentapi.VolumeList{Names: names}) // The service asks again.
		}
	})
}

func (a *agent) onVolume(act func(path string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !ondisk.IsName(r.PathValue("name")) {
			http.Error(w, "wetdock makes no volume of this name", http.StatusBadRequest)
			return
		}
		defer wake(a.reportChanged)
		path := filepath.Join(a.dir.Volumes(), r.PathValue("name"))
		if err := act(path); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(agentapi.Volume{Path: path}) // The service asks again.
	}
}
