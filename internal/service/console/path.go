//go:build linux

package console

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// maxMembers limits the nodes or pods that a hop lists.
const maxMembers = 4

// A trafficPath is the hops that traffic takes, with the diagnosis findings along them.
type trafficPath struct {
	// ID is stable across renderings of the page.
	ID, Title, Kind string
	Hops            []hop
	Findings        []diagnose.Finding
}

type hop struct {
	Icon, Title, Detail string
	Tone                tone
	Members             []member
	More                int
}

type member struct {
	Name string
	Tone tone
}

// Break returns the position, from 1, of the first hop that has failed, or 0 if none has.
func (w trafficPath) Break() int {
	return 1 + slices.IndexFunc(w.Hops, func(h hop) bool { return h.Tone == bad })
}

// Link returns the tone of the link into a hop. Links beyond a break carry no traffic.
func (w trafficPath) Link(i int) tone {
	if at := w.Break(); at > 0 && i >= at {
		return idle
	}
	return w.Hops[i].Tone
}

// State summarizes the path.
func (w trafficPath) State() state {
	has := func(t tone) bool { return slices.ContainsFunc(w.Hops, func(h hop) bool { return h.Tone == t }) }
	switch {
	case has(bad):
		return state{Tone: bad, Label: "Broken"}
	case has(warn):
		return state{Tone: warn, Label: "Impaired"}
	case has(busy):
		return state{Tone: busy, Label: "Waiting"}
	case has(idle):
		return state{Tone: idle, Label: "Idle"}
	}
	return state{Tone: good, Label: "Working"}
}

// setMembers lists the members, the unhealthy ones first.
func (h *hop) setMembers(members []member) {
	slices.SortStableFunc(members, func(a, b member) int { return rank(a.Tone) - rank(b.Tone) })
	h.Members, h.More = members[:min(len(members), maxMembers)], max(0, len(members)-maxMembers)
}

// rank puts the worst first.
func rank(t tone) int { return slices.Index([]tone{bad, warn, busy, idle, good}, t) }

func worse(a, b tone) tone {
	if rank(b) < rank(a) {
		return b
	}
	return a
}

// controlPath leads from the control plane through the tunnel to the nodes.
func controlPath(c *v1.Cluster, machines []v1.Machine, findings []diagnose.Finding) trafficPath {
	planeStep := condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady)
	plane := hop{Icon: "plane", Title: "Control plane", Detail: "Kubernetes " + c.Status.Version, Tone: toneOf(planeStep)}
	if c.Status.Version == "" {
		plane.Detail, plane.Tone = "Not started", idle
	}
	tunnel := hop{Icon: "tunnel", Title: "Tunnel", Detail: "No node to reach", Tone: idle}
	nodes := hop{Icon: "node", Title: "Nodes", Detail: "None yet", Tone: idle}
	if len(machines) > 0 {
		tunnel, nodes = machineHops(tunnel, nodes, machines)
	}
	w := trafficPath{ID: "control", Title: "Control path", Kind: "Logs, exec and webhooks", Hops: []hop{plane, tunnel, nodes}}
	if c.Status.Stopped {
		for i := range w.Hops {
			w.Hops[i].Tone = idle
		}
		return w
	}
	for _, f := range findings {
		if f.Object.Kind == "Node" {
			w.Findings = append(w.Findings, f)
		}
	}
	// The diagnosis sees nothing without the control plane, and sees a node only through its pods. If it
	// has no finding, show the service's own health check.
	if at := w.Break(); at > 0 && len(w.Findings) == 0 {
		step := condition.Of(c.Status.Conditions, []string{
			v1.ConditionControlPlaneReady, v1.ConditionTunnelReady, v1.ConditionNodesReady,
		}[at-1])
		if !step.Done {
			w.Findings = append(w.Findings,
				findingFromCondition(diagnose.ClusterNotReady, diagnose.Ref{Kind: "Cluster", Name: c.Name}, step.Message))
		}
	}
	return w
}

func machineHops(tunnel, nodes hop, machines []v1.Machine) (_, _ hop) {
	var members []member
	var connected, ready int
	tunnel.Tone, nodes.Tone = good, good
	for i := range machines {
		status := &machines[i].Status
		of := func(kind string) tone { return toneOf(condition.Of(status.Conditions, kind)) }
		link, node := of(v1.ConditionTunnelConnected), worse(of(v1.ConditionAdmitted), of(v1.ConditionNodeReady))
		if link == good {
			connected++
		}
		node = worse(node, of(v1.ConditionKubeletReachable))
		if link == bad {
			node = warn // The node's state is unknown.
		}
		if node == good {
			ready++
		}
		tunnel.Tone, nodes.Tone = worse(tunnel.Tone, link), worse(nodes.Tone, node)
		members = append(members, member{machines[i].Spec.NodeName, worse(link, node)})
	}
	tunnel.Detail = fmt.Sprintf("%d of %d connected", connected, len(machines))
	nodes.Detail = fmt.Sprintf("%d of %d ready", ready, len(machines))
	nodes.setMembers(members)
	return tunnel, nodes
}

// findingFromCondition shows a condition's message as a finding. Such a message ends with its remedy, after a semicolon.
func findingFromCondition(code diagnose.Code, object diagnose.Ref, message string) diagnose.Finding {
	f := diagnose.Finding{Code: code, Severity: diagnose.Error, Object: object, Message: message}
	for _, verb := range []string{"; check ", "; see ", "; once ", "; free "} {
		if i := strings.Index(message, verb); i >= 0 && i < len(f.Message) {
			f.Message, f.Remedy = message[:i], sentence(message[i+2:])
		}
	}
	return f
}
