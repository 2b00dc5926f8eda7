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

// clusterContents is what is known of a cluster's own objects. Any of it may be missing.
type clusterContents struct {
	findings []diagnose.Finding
	services []*corev1.Service
	// slices are keyed by NAMESPACE/SERVICE.
	slices map[string][]*discoveryv1.EndpointSlice
}

// findingsFor returns the findings that affect a Service.
func (in clusterContents) findingsFor(service string) (found []diagnose.Finding) {
	namespace, name, _ := strings.Cut(service, "/")
	for _, f := range in.findings {
		if slices.Contains(f.Affects, diagnose.Ref{Kind: "Service", Namespace: namespace, Name: name}) {
			found = append(found, f)
		}
	}
	return found
}

// servicePaths returns a path for every load balancer, and for each other Service that has a problem. Broken paths come first.
func servicePaths(balancers []v1.LoadBalancer, machines []v1.Machine, in clusterContents) (paths []trafficPath) {
	drawn := map[string]bool{}
	for i := range balancers {
		paths = append(paths, balancerPath(&balancers[i], machines, in))
		drawn[balancers[i].Spec.Service] = true
	}
	for _, svc := range in.services {
		name := svc.Namespace + "/" + svc.Name
		// A node's failure is shown on the control path.
		findings := slices.DeleteFunc(in.findingsFor(name), func(f diagnose.Finding) bool { return f.Object.Kind == "Node" })
		if drawn[name] || !slices.ContainsFunc(findings, func(f diagnose.Finding) bool { return f.Severity != diagnose.Info }) {
			continue
		}
		w := trafficPath{ID: pathID(name), Title: name, Kind: string(svc.Spec.Type) + " Service", Findings: findings, Hops: []hop{
			{Icon: "virtual", Title: "Service", Detail: svc.Spec.ClusterIP, Tone: good}, in.pods(name, nil),
		}}
		w.markHops(0, 1, 1)
		paths = append(paths, w)
	}
	slices.SortStableFunc(paths, func(a, b trafficPath) int { return rank(a.State().Tone) - rank(b.State().Tone) })
	return paths
}

func pathID(service string) string { return "service-" + strings.ReplaceAll(service, "/", ".") }

// balancerPath leads from an address through the virtual service and the nodes to the pods.
func balancerPath(lb *v1.LoadBalancer, machines []v1.Machine, in clusterContents) trafficPath {
	spec := &lb.Spec
	live := lb.Status.Live
	address := hop{Icon: "address", Title: "Address", Detail: cmp.Or(spec.Address, "None"), Tone: good}
	virtual := hop{Icon: "virtual", Title: "Virtual service", Detail: "Closed", Tone: idle}
	nodes := hop{Icon: "node", Title: "Nodes", Detail: "None in rotation", Tone: idle}
	pods := in.pods(spec.Service, live)
	w := trafficPath{
		ID: pathID(spec.Service), Title: spec.Service,
		Kind: sentence(strings.TrimSpace(string(spec.Type) + " load balancer")), Findings: in.findingsFor(spec.Service),
	}
	if health := healthOf(lb.Status.Conditions); live == nil || health.Tone != good {
		address.Tone = busy
		if health.Tone == bad {
			address.Tone = bad
		}
		if address.Tone == bad &&
			!slices.ContainsFunc(w.Findings, func(f diagnose.Finding) bool { return f.Code == diagnose.LoadBalancerPending }) {
			w.Findings = append(w.Findings,
				findingFromCondition(diagnose.LoadBalancerPending, diagnose.Ref{Kind: "Service", Name: spec.Service}, health.Message))
		}
	}
	if live != nil {
		virtual.Detail, virtual.Tone = spec.VirtualAddress, good
		var ports, members []member
		for _, a := range live.Access {
			port := member{a.String(), good}
			if len(a.Sources) == 0 {
				port = member{a.String() + " closed by the firewall", warn}
				virtual.Tone = warn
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
		virtual.setMembers(ports)
		nodes.setMembers(members)
		nodes.Detail = fmt.Sprintf("%d of %d in rotation", len(live.Backends), live.Nodes)
		switch {
		case len(live.Backends) > 0:
			nodes.Tone = good
		case spec.HealthCheckPort == 0 || pods.Tone == good: // Otherwise the nodes are out only for lack of pods.
			nodes.Tone = bad
		}
	}
	w.Hops = []hop{address, virtual, nodes, pods}
	w.markHops(0, 2, 3)
	return w
}

// pods returns the last hop. Only a finding can mark it as broken.
func (in clusterContents) pods(service string, live *v1.Live) hop {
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
				m.Tone = good
				ready++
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
	h.setMembers(members)
	h.Detail, h.Tone = fmt.Sprintf("%d of %d ready", ready, all), good
	if ready == 0 {
		h.Tone = busy
	}
	if all == 0 {
		h.Detail = "None"
	}
	return h
}

// markHops applies each finding to the hop that it concerns. The arguments are indexes of hops.
func (w *trafficPath) markHops(address, nodes, pods int) {
	addressCodes := []diagnose.Code{diagnose.LoadBalancerPending, diagnose.LoadBalancerClassUnserved, diagnose.InternalButPublic}
	for _, f := range w.Findings {
		at := pods
		switch {
		case slices.Contains(addressCodes, f.Code):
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
