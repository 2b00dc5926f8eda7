//go:build linux

package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/diagnose"
)

// inside is what is known of a cluster's own objects. All of it may be missing.
type inside struct {
	findings []diagnose.Finding
	services []*corev1.Service
	// slices are by NAMESPACE/SERVICE.
	slices map[string][]*discoveryv1.EndpointSlice
}

// about returns the findings that hold a Service up.
func (in inside) about(service string) (found []diagnose.Finding) {
	namespace, name, _ := strings.Cut(service, "/")
	for _, f := range in.findings {
		if slices.Contains(f.Affects, diagnose.Ref{Kind: "Service", Namespace: namespace, Name: name}) {
			found = append(found, f)
		}
	}
	return found
}

// serviceWays draws every load balancer, and each other Service that is held up. The broken ones come first.
func serviceWays(balancers []v1.LoadBalancer, machines []v1.Machine, in inside) (ways []way) {
	drawn := map[string]bool{}
	for i := range balancers {
		ways, drawn[balancers[i].Spec.Service] = append(ways, balancerWay(&balancers[i], machines, in)), true
	}
	for _, svc := range in.services {
		name := svc.Namespace + "/" + svc.Name
		// A node's fault is told on the control path.
		findings := slices.DeleteFunc(in.about(name), func(f diagnose.Finding) bool { return f.Object.Kind == "Node" })
		if drawn[name] || !slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Severity != diagnose.Info }) {
			continue
		}
		w := way{ID: wayID(name), Title: name, Kind: string(svc.Spec.Type) + " Service", Findings: findings, Hops: []hop{
			{Icon: "virtual", Title: "Service", Detail: svc.Spec.ClusterIP, Tone: good}, in.pods(name, nil),
		}}
		w.mark(0, 1, 1)
		ways = append(ways, w)
	}
	slices.SortStableFunc(ways, func(a, b way) int { return rank(a.State().Tone) - rank(b.State().Tone) })
	return ways
}

func wayID(service string) string { return "service-" + strings.ReplaceAll(service, "/", ".") }

// balancerWay leads from an address through the virtual service and the nodes to the pods.
func balancerWay(lb *v1.LoadBalancer, machines []v1.Machine, in inside) way {
	spec, live := &lb.Spec, lb.Status.Live
	address := hop{Icon: "address", Title: "Address", Detail: cmp.Or(spec.Address, "None"), Tone: good}
	virtual := hop{Icon: "virtual", Title: "Virtual service", Detail: "Closed", Tone: idle}
	nodes := hop{Icon: "node", Title: "Nodes", Detail: "None in rotation", Tone: idle}
	pods := in.pods(spec.Service, live)
	w := way{ID: wayID(spec.Service), Title: spec.Service, Kind: sentence(strings.TrimSpace(string(spec.Type) + " load balancer")), Findings: in.about(spec.Service)}
	if health := healthOf(lb.Status.Conditions); live == nil || health.Tone != good {
		if address.Tone = busy; health.Tone == bad {
			address.Tone = bad
		}
		if address.Tone == bad && !slices.ContainsFunc(w.Findings, func(f diagnose.Finding) bool { return f.Code == diagnose.LoadBalancerPending }) {
			w.Findings = append(w.Findings, fromProof(diagnose.LoadBalancerPending, diagnose.Ref{Kind: "Service", Name: spec.Service}, health.Message))
		}
	}
	if live != nil {
		virtual.Detail, virtual.Tone = spec.VirtualAddress, good
		var ports, members []member
		for _, a := range live.Access {
			port := member{a.String(), good}
			if len(a.Sources) == 0 {
				port, virtual.Tone = member{a.String() + " closed by the firewall", warn}, warn
			}
			ports = append(ports, port)
		}
		for i := range machines {
			node := member{machines[i].Spec.NodeName, idle}
			if slices.Contains(live.Backends, node.Name) {
				node.Tone = good
			}
			members = append(members, node)
		}
		virtual.name(ports)
		nodes.name(members)
		switch nodes.Detail = fmt.Sprintf("%d of %d in rotation", len(live.Backends), live.Nodes); {
		case len(live.Backends) > 0:
			nodes.Tone = good
		case spec.HealthCheckPort == 0 || pods.Tone == good: // Otherwise they are out only for want of pods.
			nodes.Tone = bad
		}
	}
	w.Hops = []hop{address, virtual, nodes, pods}
	w.mark(0, 2, 3)
	return w
}

// pods is the last hop. Only a finding makes it a broken one.
func (in inside) pods(service string, live *v1.Live) hop {
	h := hop{Icon: "pod", Title: "Pods", Detail: "Not known", Tone: idle}
	var members []member
	ready := 0
	for _, slice := range in.slices[service] {
		for _, e := range slice.Endpoints {
			m := member{strings.Join(e.Addresses, " "), warn}
			if e.TargetRef != nil {
				m.Name = e.TargetRef.Name
			}
			if e.Conditions.Ready == nil || *e.Conditions.Ready {
				m.Tone, ready = good, ready+1
			}
			members = append(members, m)
		}
	}
	all := len(members)
	if in.slices == nil {
		if live == nil || live.Endpoints == nil {
			return h
		}
		ready, all = int(*live.Endpoints), int(*live.Endpoints)
	}
	h.name(members)
	h.Detail, h.Tone = fmt.Sprintf("%d of %d ready", ready, all), good
	if ready == 0 {
		h.Tone = busy
	}
	if all == 0 {
		h.Detail = "None"
	}
	return h
}

// mark lays each finding on the hop that it is about.
func (w *way) mark(address, nodes, pods int) {
	for _, f := range w.Findings {
		at := pods
		switch {
		case slices.Contains([]diagnose.Code{diagnose.LoadBalancerPending, diagnose.LoadBalancerClassUnserved, diagnose.InternalButPublic}, f.Code):
			at = address
		case f.Object.Kind == "Node", f.Code == diagnose.NoNodes:
			at = nodes
		}
		switch h := &w.Hops[at]; f.Severity {
		case diagnose.Error:
			h.Tone = bad
		case diagnose.Warning:
			h.Tone = worse(h.Tone, warn)
		case diagnose.Info:
		}
	}
}
