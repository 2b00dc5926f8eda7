package clusters

import (
	"io"
	"net/http"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// deleteNode exists so that members need no permission to write a Machine.
func (h *handlers) deleteNode(_ http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	machines, err := h.Management.Machines(r.Context(), c.Status.ID)
	if i := slices.IndexFunc(machines, func(m v1.Machine) bool { return m.Spec.NodeName == r.PathValue("node") }); i >= 0 {
		return h.Management.DeleteMachine(r.Context(), &machines[i], true)
	}
	return err // A node that is already deleted is not an error.
}

// namedMachine returns nil if the query names no node.
func (h *handlers) namedMachine(r *http.Request, c *v1.Cluster) (*v1.Machine, error) {
	name := r.URL.Query().Get("node")
	if name == "" {
		return nil, nil
	}
	machines, err := h.Management.Machines(r.Context(), c.Status.ID)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(machines, func(m v1.Machine) bool { return m.Spec.NodeName == name }); i >= 0 {
		return &machines[i], nil
	}
	return nil, httpapi.Errorf(http.StatusNotFound, "cluster %s has no node %q; see wetdock node list %[1]s", c.Name, name)
}

func (h *handlers) proxyToAgent(w http.ResponseWriter, r *http.Request, m *v1.Machine, route, query string) error {
	clusterClient := h.ClusterClients.Get(m.Spec.ClusterID)
	if clusterClient == nil {
		return errPlaneNotRunning(m.Spec.Cluster)
	}
	agent, req, err := clusterClient.Agent(r.Context(), m.Spec.ID, route)
	if err != nil {
		return err
	}
	req.URL.RawQuery = query
	body, err := rpc.Open(agent, req)
	if err != nil {
		return httpapi.Errorf(http.StatusBadGateway, "%v", rpc.Cause(err))
	}
	defer body.Close()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, err = io.Copy(rpc.Flushing{ResponseWriter: w}, body)
	return err
}

func errPlaneNotRunning(cluster string) error {
	return httpapi.Errorf(http.StatusServiceUnavailable, "the control plane is not running; see wetdock cluster status %s", cluster)
}
