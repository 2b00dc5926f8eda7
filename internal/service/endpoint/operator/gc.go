package operator

import (
	"net/http"

	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (h *handlers) collectGarbage(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	orphans, err := h.Collector.Collect(r.Context(), gc.Options{DryRun: query.Has("dry-run"), Doubtful: query.Has("all")})
	if err != nil {
		return err
	}
	return httpapi.Reply(w, userapi.Garbage{Items: orphans})
}
