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
	mux.HandleFunc(agentapi.RouteCreateVolume, a.onVolume(func(path string) error {
		// Only root can traverse the parent. The directory itself must be writable by a pod of any user.
		return errors.Join(a.dir.ProtectVolumes(), os.MkdirAll(path, 0o700), os.Chmod(path, 0o777))
	}))
	mux.HandleFunc(agentapi.RouteRemoveVolume, a.onVolume(os.RemoveAll))
	mux.HandleFunc(agentapi.RouteListVolumes, func(w http.ResponseWriter, _ *http.Request) {
		names, err := ondisk.List(a.dir.Volumes())
		rpc.Fail(w, err)
		if err == nil {
			_ = json.NewEncoder(w).Encode(agentapi.VolumeList{Names: names}) // If this fails, the service asks again.
		}
	})
}

func (a *agent) onVolume(act func(path string) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !ondisk.IsName(r.PathValue("name")) {
			http.Error(w, "this is not the name of a wetdock volume", http.StatusBadRequest)
			return
		}
		defer wake(a.reportChanged)
		path := filepath.Join(a.dir.Volumes(), r.PathValue("name"))
		if err := act(path); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(agentapi.Volume{Path: path}) // If this fails, the service asks again.
	}
}
