package clusters

import (
	"errors"
	"io/fs"
	"net/http"
	"strconv"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// These are the components that have logs. The first of each list is the default.
var (
	planeComponents = []string{plane.APIServer, plane.ControllerManager, plane.Scheduler, plane.Etcd, plane.Gateway, local.RouterProgram}
	nodeComponents  = []string{"kubelet", "kube-proxy", "containerd", local.AgentProgram}
)

func (h *handlers) logs(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	query := r.URL.Query()
	choices := planeComponents
	if query.Get("node") != "" {
		choices = nodeComponents
	}
	component, ok := httpapi.PickComponent(query.Get("component"), choices)
	if onNode, is := httpapi.PickComponent(query.Get("component"), nodeComponents); !ok && is {
		return httpapi.Errorf(http.StatusNotFound, "%s runs on each node; add --node NAME", onNode)
	}
	if !ok {
		return httpapi.Errorf(http.StatusNotFound, "there is no component %q; the control plane has %s, and a node (with --node NAME) has %s",
			query.Get("component"), strings.Join(planeComponents, ", "), strings.Join(nodeComponents, ", "))
	}
	lines, _ := strconv.Atoi(query.Get("lines")) // Without a number, all lines are returned.
	follow, _ := strconv.ParseBool(query.Get("follow"))
	m, err := h.namedMachine(r, c)
	switch {
	case err != nil:
	case component == local.RouterProgram:
		err = h.Host.RouterLogs(r.Context(), rpc.Flushing{ResponseWriter: w}, c.Status.ID, lines, follow)
	case m == nil:
		err = h.Runner.Logs(r.Context(), rpc.Flushing{ResponseWriter: w}, c.Status.ID, component, lines, follow)
	case m.Spec.Type == v1.MachineLocal:
		err = h.Host.Logs(r.Context(), rpc.Flushing{ResponseWriter: w}, m.Spec.ID, component, lines, follow)
	default:
		query.Set("component", component)
		err = h.proxyToAgent(w, r, m, agentapi.RouteAgentLogs, query.Encode())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // The component has not logged anything yet.
	}
	return err
}
