package agents

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

// binary serves the artifact store, which holds only public binaries, to machines and to holders of join tokens.
func (h *handlers) binary(w http.ResponseWriter, r *http.Request) (err error) {
	if r.Header.Get("Authorization") != "" {
		_, _, err = h.authenticateToken(r)
	} else {
		_, err = h.authenticateMachine(r)
	}
	if err != nil {
		return err
	}
	path := h.Artifacts.Store.Path(binaries.File{Name: r.PathValue("name"), SHA256: r.PathValue("sha256")})
	if path == "" {
		return httpapi.Errorf(http.StatusNotFound, "there is no such binary")
	}
	http.ServeFile(w, r, path)
	return nil
}

func (h *handlers) image(w http.ResponseWriter, r *http.Request, who caller) error {
	digest := r.PathValue("sha256")
	if !slices.ContainsFunc(who.cluster.Status.Images, func(i v1.Image) bool { return i.SHA256 == digest }) {
		return httpapi.Errorf(http.StatusNotFound, "the cluster has no such archive")
	}
	archive, size, err := h.Images.Open(r.Context(), who.cluster.Status.ID, digest)
	if errors.Is(err, store.ErrMissing) {
		return httpapi.Errorf(http.StatusGone, "%v; load it again", err)
	} else if err != nil {
		return httpapi.Errorf(http.StatusServiceUnavailable, "%v", err)
	}
	defer archive.Close()
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	_, _ = io.Copy(w, archive) // The agent detects a failure by the Content-Length.
	return nil
}
