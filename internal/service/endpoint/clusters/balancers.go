package clusters

import (
	"net/http"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

// balancers replies only once the firewall's rules are applied, so that the reply matches what the kernel does.
func (h *handlers) balancers(w http.ResponseWriter, r *http.Request) error {
	if err := h.Balancers.Enforce(r.Context()); err != nil {
		return httpapi.Errorf(http.StatusServiceUnavailable, "the host's firewall rules do not match the desired state: %v", err)
	}
	all, err := h.Balancers.Live(r.Context(), r.PathValue("project"), r.URL.Query().Get("cluster"))
	if err != nil {
		return err
	}
	return httpapi.Reply(w, v1.LoadBalancerList{Items: all})
}
