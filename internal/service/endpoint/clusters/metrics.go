package clusters

import (
	"net/http"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

func (h *handlers) metrics(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	m, err := h.namedMachine(r, c)
	if err != nil {
		return err
	}
	if m != nil {
		return h.proxyToAgent(w, r, m, agentapi.RouteAgentMetrics, "")
	}
	clusterClient := h.ClusterClients.Get(c.Status.ID)
	if clusterClient == nil {
		return errPlaneNotRunning(c.Name)
	}
	text, err := clusterClient.Gateway.Metrics(r.Context())
	if err != nil {
		return err
	}
	balancers, err := h.Balancers.Live(r.Context(), c.Namespace, c.Name)
	if err != nil {
		return err
	}
	if _, err := w.Write(text); err != nil {
		return err
	}
	return loadbalancer.WriteMetrics(w, balancers)
}
