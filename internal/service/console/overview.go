//go:build linux

package console

import (
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/diagnose"
)

// What one page shows at most.
const (
	maxWays     = 12
	maxFindings = 20
	maxRecent   = 3
)

type overviewPage struct {
	// Steps are shown while the cluster is on its way.
	Steps   []state
	Control way
	Ways    []way
	// Findings are those that lie on none of the ways.
	Findings               []diagnose.Finding
	MoreWays, MoreFindings int
	Plots                  []plot
	Recent                 []v1.Operation
}

func (v *visit) overview() error {
	c := v.Cluster
	if c.DeletionTimestamp != nil && !v.Form.Has("deleting") {
		return v.redirect(v.Here() + "?deleting")
	}
	machines, err := v.machines()
	if err != nil {
		return err
	}
	var in inside
	var balancers []v1.LoadBalancer
	running := !c.Status.Stopped && c.DeletionTimestamp == nil
	if running && v.May(mayConnect) {
		in = v.inside()
	}
	if running && v.May(mayBalancers) {
		if balancers, err = v.console.Balancers(v.ctx, v.Project, c.Name); err != nil {
			return err
		}
	}
	page := overviewPage{
		Control: controlWay(c, machines, in.findings), Ways: serviceWays(balancers, machines, in),
		Recent: c.Status.Operations[:min(len(c.Status.Operations), maxRecent)],
	}
	page.Ways, page.MoreWays = page.Ways[:min(len(page.Ways), maxWays)], max(0, len(page.Ways)-maxWays)
	rest := elsewhere(in.findings, append([]way{page.Control}, page.Ways...))
	page.Findings, page.MoreFindings = rest[:min(len(rest), maxFindings)], max(0, len(rest)-maxFindings)
	page.Steps = progressOf(c)
	if running && len(machines) > 0 {
		page.Plots = plotsOf(v.console.History(c.Status.ID), len(balancers) > 0, v.Now)
	}
	return v.show(http.StatusOK, "overview", c.Name, page)
}

// inside takes what the service's own diagnosis of the cluster has last seen. Evidence may quote logs.
func (v *visit) inside() (in inside) {
	sight, ok := v.console.Diagnosis(v.Cluster.Status.ID)
	if !ok {
		return in
	}
	for _, f := range sight.Findings {
		if !v.May(mayReadLogs) {
			f.Evidence = nil
		}
		if f.Severity != diagnose.Info {
			in.findings = append(in.findings, f)
		}
	}
	services, _ := sight.View.List(diagnose.Query{Kind: schema.GroupKind{Kind: "Service"}}) // What is not known is not drawn.
	for _, o := range services {
		in.services = append(in.services, o.(*corev1.Service))
	}
	if all, err := sight.View.List(diagnose.Query{Kind: schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}}); err == nil {
		in.slices = map[string][]*discoveryv1.EndpointSlice{}
		for _, o := range all {
			service := o.GetNamespace() + "/" + o.GetLabels()[discoveryv1.LabelServiceName]
			in.slices[service] = append(in.slices[service], o.(*discoveryv1.EndpointSlice))
		}
	}
	return in
}

func elsewhere(findings []diagnose.Finding, ways []way) []diagnose.Finding {
	shown := map[string]bool{}
	for _, w := range ways {
		for _, f := range w.Findings {
			shown[f.Key] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f diagnose.Finding) bool { return shown[f.Key] })
}
