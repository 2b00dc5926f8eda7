package operator

import (
	"net/http"
	"net/http/pprof"
	"strconv"
	"strings"

	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

func (h *handlers) version(w http.ResponseWriter, _ *http.Request) error {
	info := h.Info
	if h.ManagementAPI != nil {
		info.ManagementAPI = h.ManagementAPI()
	}
	return httpapi.Reply(w, info)
}

func (h *handlers) serviceMetrics(w http.ResponseWriter, r *http.Request) error {
	h.Metrics.ServeHTTP(w, r)
	return nil
}

func serviceProfile(w http.ResponseWriter, r *http.Request) error {
	pprof.Index(w, r)
	return nil
}

func (h *handlers) serviceLogs(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	lines, _ := strconv.Atoi(query.Get("lines")) // Without a number, all lines are returned.
	component, ok := httpapi.PickComponent(query.Get("component"), h.Platform.Components())
	if !ok {
		return httpapi.Errorf(http.StatusNotFound, "there is no component %.40q; the service has %s",
			query.Get("component"), strings.Join(h.Platform.Components(), ", "))
	}
	return h.Platform.Logs(r.Context(), w, component, lines)
}
