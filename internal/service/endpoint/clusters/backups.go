package clusters

import (
	"net/http"

	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

// verifyBackup needs the same permission as a restore, because it costs as much.
func (h *handlers) verifyBackup(w http.ResponseWriter, r *http.Request) error {
	b, err := h.Backups.Find(r.Context(), r.PathValue("project"), r.PathValue("backup"))
	if err == nil {
		_, err = h.Backups.Verify(r.Context(), b)
	}
	if err != nil { // The cause is a store, a file or a key, and not the service.
		return httpapi.Errorf(http.StatusConflict, "%v", err)
	}
	return httpapi.Reply(w, struct{}{})
}
