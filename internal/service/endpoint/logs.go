package endpoint

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// The first of each is the default.
var (
	planeLogs = []string{plane.APIServer, plane.ControllerManager, plane.Scheduler, plane.Etcd, plane.Gateway, local.RouterProgram}
	nodeLogs  = []string{"kubelet", "kube-proxy", "containerd", local.AgentProgram}
)

func (s *Server) logs(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	query := r.URL.Query()
	choices := planeLogs
	if query.Get("node") != "" {
		choices = nodeLogs
	}
	program, ok := pickProgram(query.Get("component"), choices)
	if onNode, is := pickProgram(query.Get("component"), nodeLogs); !ok && is {
		return refuse(http.StatusNotFound, "%s runs on each node; add --node NAME", onNode)
	}
	if !ok {
		return refuse(http.StatusNotFound, "there is no component %q; the control plane has %s, and a node (with --node NAME) has %s",
			query.Get("component"), strings.Join(planeLogs, ", "), strings.Join(nodeLogs, ", "))
	}
	lines, _ := strconv.Atoi(query.Get("lines")) // Without a number, all that is kept.
	follow, _ := strconv.ParseBool(query.Get("follow"))
	m, err := s.namedMachine(r, c)
	switch {
	case err != nil:
	case program == local.RouterProgram:
		err = s.Host.RouterLogs(r.Context(), rpc.Flushing{ResponseWriter: w}, c.Status.ID, lines, follow)
	case m == nil:
		err = s.Runner.Logs(r.Context(), rpc.Flushing{ResponseWriter: w}, c.Status.ID, program, lines, follow)
	case m.Spec.Type == v1.MachineLocal:
		err = s.Host.Logs(r.Context(), rpc.Flushing{ResponseWriter: w}, m.Spec.ID, program, lines, follow)
	default:
		query.Set("component", program)
		err = s.fromAgent(w, r, m, agentapi.RouteAgentLogs, query.Encode())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil // It has written nothing yet.
	}
	return err
}

// pickProgram also takes "apiserver" for "kube-apiserver", in any letter case.
func pickProgram(name string, choices []string) (string, bool) {
	name = cmp.Or(strings.ToLower(name), choices[0])
	i := slices.IndexFunc(choices, func(choice string) bool { return choice == name || choice == "kube-"+name })
	if i < 0 {
		return "", false
	}
	return choices[i], true
}

func (s *Server) metrics(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	m, err := s.namedMachine(r, c)
	if err != nil {
		return err
	}
	if m != nil {
		return s.fromAgent(w, r, m, agentapi.RouteAgentMetrics, "")
	}
	g := s.Guests.Get(c.Status.ID)
	if g == nil {
		return errNoPlane(c.Name)
	}
	text, err := g.Gateway.Metrics(r.Context())
	if err != nil {
		return err
	}
	balancers, err := s.Balancers.Live(r.Context(), c.Namespace, c.Name)
	if err != nil {
		return err
	}
	if _, err := w.Write(text); err != nil {
		return err
	}
	return loadbalancer.WriteMetrics(w, balancers)
}

// namedMachine returns nil if the query names no node.
func (s *Server) namedMachine(r *http.Request, c *v1.Cluster) (*v1.Machine, error) {
	name := r.URL.Query().Get("node")
	if name == "" {
		return nil, nil
	}
	machines, err := s.Records.Machines(r.Context(), c.Status.ID)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(machines, func(m v1.Machine) bool { return m.Spec.NodeName == name }); i >= 0 {
		return &machines[i], nil
	}
	return nil, refuse(http.StatusNotFound, "cluster %s has no node %q; see wetdock node list %[1]s", c.Name, name)
}

func (s *Server) fromAgent(w http.ResponseWriter, r *http.Request, m *v1.Machine, route, query string) error {
	g := s.Guests.Get(m.Spec.ClusterID)
	if g == nil {
		return errNoPlane(m.Spec.Cluster)
	}
	agent, req, err := g.Agent(r.Context(), m.Spec.ID, route)
	if err != nil {
		return err
	}
	req.URL.RawQuery = query
	body, err := rpc.Open(agent, req)
	if err != nil {
		return refuse(http.StatusBadGateway, "%v", rpc.Cause(err))
	}
	defer body.Close()
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, err = io.Copy(rpc.Flushing{ResponseWriter: w}, body)
	return err
}

func errNoPlane(cluster string) error {
	return refuse(http.StatusServiceUnavailable, "the control plane is not running; see wetdock cluster status %s", cluster)
}
