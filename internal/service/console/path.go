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

// maxMembers bounds the nodes or pods that a hop names.
const maxMembers = 4

// A way is the hops that traffic takes, with what the diagnosis has found along them.
type way struct {
	// ID is the same each time that the page is drawn.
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

// Break is the place, from 1, of the first hop that has failed. It is 0 if none has.
func (w way) Break() int {
	return 1 + slices.IndexFunc(w.Hops, func(h hop) bool { return h.Tone == bad })
}

// Link is how the link into a hop is. Nothing passes the links beyond a break.
func (w way) Link(i int) tone {
	if at := w.Break(); at > 0 && i >= at {
		return idle
	}
	return w.Hops[i].Tone
}

// State sums the way up.
func (w way) State() state {
	has := func(t tone) bool { return slices.ContainsFunc(w.Hops, func(h hop) bool { return h.Tone == t }) }
	switch {
	case has(bad):
		return state{Tone: bad, Word: "Broken"}
	case has(warn):
		return state{Tone: warn, Word: "Impaired"}
	case has(busy):
		return state{Tone: busy, Word: "Waiting"}
	case has(idle):
		return state{Tone: idle, Word: "Idle"}
	}
	return state{Tone: good, Word: "Working"}
}

// name lists members, the ailing ones first.
func (h *hop) name(members []member) {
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

// controlWay leads from the control plane through the tunnel to the nodes.
func controlWay(c *v1.Cluster, machines []v1.Machine, findings []diagnose.Finding) way {
	proof := condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady)
	plane := hop{Icon: "plane", Title: "Control plane", Detail: "Kubernetes " + c.Status.Version, Tone: toneOf(proof)}
	if c.Status.Version == "" {
		plane.Detail, plane.Tone = "Not started", idle
	}
	tunnel := hop{Icon: "tunnel", Title: "Tunnel", Detail: "No node to reach", Tone: idle}
	nodes := hop{Icon: "node", Title: "Nodes", Detail: "None yet", Tone: idle}
	if len(machines) > 0 {
		tunnel, nodes = machineHops(tunnel, nodes, machines)
	}
	w := way{ID: "control", Title: "Control path", Kind: "Logs, exec and webhooks", Hops: []hop{plane, tunnel, nodes}}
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
	// The diagnosis sees nothing without the control plane, and a node only through its pods. Then the service's own proof speaks.
	if at := w.Break(); at > 0 && len(w.Findings) == 0 {
		step := condition.Of(c.Status.Conditions, []string{v1.ConditionControlPlaneReady, v1.ConditionTunnelReady, v1.ConditionNodesReady}[at-1])
		if !step.Done {
			w.Findings = append(w.Findings, fromProof(diagnose.ClusterNotReady, diagnose.Ref{Kind: "Cluster", Name: c.Name}, step.Message))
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
		if node = worse(node, of(v1.ConditionKubeletReachable)); link == bad {
			node = warn // Nothing is known of it.
		}
		if node == good {
			ready++
		}
		tunnel.Tone, nodes.Tone = worse(tunnel.Tone, link), worse(nodes.Tone, node)
		members = append(members, member{machines[i].Spec.NodeName, worse(link, node)})
	}
	tunnel.Detail, nodes.Detail = fmt.Sprintf("%d of %d connected", connected, len(machines)), fmt.Sprintf("%d of %d ready", ready, len(machines))
	nodes.name(members)
	return tunnel, nodes
}

// fromProof shows a condition's message as a finding. Such a message ends with its remedy, after a semicolon.
func fromProof(code diagnose.Code, object diagnose.Ref, message string) diagnose.Finding {
	f := diagnose.Finding{Code: code, Severity: diagnose.Error, Object: object, Message: message}
	for _, verb := range []string{"; check ", "; see ", "; once ", "; free "} {
		if i := strings.Index(message, verb); i >= 0 && i < len(f.Message) {
			f.Message, f.Remedy = message[:i], sentence(message[i+2:])
		}
	}
	return f
}
