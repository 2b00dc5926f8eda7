package operator

import (
	"net/http"

	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (h *handlers) backupSettings(w http.ResponseWriter, r *http.Request) error {
	settings, err := h.Backups.Settings(r.Context())
	return replyOrConflict(w, settings, err)
}

func (h *handlers) changeBackups(w http.ResponseWriter, r *http.Request) error {
	var change userapi.BackupChange
	if err := httpapi.Read(w, r, &change); err != nil {
		return err
	}
	settings, err := h.Backups.ChangeSettings(r.Context(), change)
	return replyOrConflict(w, settings, err)
}

func (h *handlers) backupKeys(w http.ResponseWriter, r *http.Request) error {
	keys, err := h.Backups.ExportKeys(r.Context())
	return replyOrConflict(w, keys, err)
}

func (h *handlers) importBackups(w http.ResponseWriter, r *http.Request) error {
	imported, err := h.Backups.Import(r.Context())
	return replyOrConflict(w, imported, err)
}

// replyOrConflict attributes an error to a store, a file or a key, and not to the service.
func replyOrConflict(w http.ResponseWriter, result any, err error) error {
	if err != nil {
		return httpapi.Errorf(http.StatusConflict, "%v", err)
	}
	return httpapi.Reply(w, result)
}
