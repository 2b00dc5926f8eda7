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

// These limit what one page shows.
const (
	maxPaths    = 12
	maxFindings = 20
	maxRecent   = 3
)

type overviewPage struct {
	// Steps are shown while the cluster is changing.
	Steps       []state
	ControlPath trafficPath
	Paths       []trafficPath
	// Findings holds the findings that are on none of the paths.
	Findings                []diagnose.Finding
	MorePaths, MoreFindings int
	Plots                   []plot
	Recent                  []v1.Operation
}

func (v *pageView) overview() error {
	c := v.Cluster
	if c.DeletionTimestamp != nil && !v.Form.Has("deleting") {
		return v.redirect(v.ClusterPath() + "?deleting")
	}
	machines, err := v.machines()
	if err != nil {
		return err
	}
	var in clusterContents
	var balancers []v1.LoadBalancer
	running := !c.Status.Stopped && c.DeletionTimestamp == nil
	if running && v.May(mayConnect) {
		in = v.contents()
	}
	if running && v.May(mayBalancers) {
		balancers, err = v.console.Balancers(v.ctx, v.Project, c.Name)
		if err != nil {
			return err
		}
	}
	page := overviewPage{
		ControlPath: controlPath(c, machines, in.findings), Paths: servicePaths(balancers, machines, in),
		Recent: c.Status.Operations[:min(len(c.Status.Operations), maxRecent)],
	}
	page.Paths, page.MorePaths = page.Paths[:min(len(page.Paths), maxPaths)], max(0, len(page.Paths)-maxPaths)
	rest := findingsOffPaths(in.findings, append([]trafficPath{page.ControlPath}, page.Paths...))
	page.Findings, page.MoreFindings = rest[:min(len(rest), maxFindings)], max(0, len(rest)-maxFindings)
	page.Steps = progressOf(c)
	if running && len(machines) > 0 {
		page.Plots = plotsOf(v.console.History(c.Status.ID), len(balancers) > 0, v.Now)
	}
	return v.show(http.StatusOK, "overview", c.Name, page)
}

// contents returns what the service's last diagnosis saw in the cluster. Evidence may quote logs, so it needs that right.
func (v *pageView) contents() (in clusterContents) {
	diagnosis, ok := v.console.Diagnosis(v.Cluster.Status.ID)
	if !ok {
		return in
	}
	for _, f := range diagnosis.Findings {
		if !v.May(mayReadLogs) {
			f.Evidence = nil
		}
		if f.Severity != diagnose.Info {
			in.findings = append(in.findings, f)
		}
	}
	services, _ := diagnosis.View.List(diagnose.Query{Kind: schema.GroupKind{Kind: "Service"}}) // Unknown Services are not drawn.
	for _, o := range services {
		in.services = append(in.services, o.(*corev1.Service))
	}
	sliceKind := schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}
	if all, err := diagnosis.View.List(diagnose.Query{Kind: sliceKind}); err == nil {
		in.slices = map[string][]*discoveryv1.EndpointSlice{}
		for _, o := range all {
			service := o.GetNamespace() + "/" + o.GetLabels()[discoveryv1.LabelServiceName]
			in.slices[service] = append(in.slices[service], o.(*discoveryv1.EndpointSlice))
		}
	}
	return in
}

func findingsOffPaths(findings []diagnose.Finding, paths []trafficPath) []diagnose.Finding {
	shown := map[string]bool{}
	for _, w := range paths {
		for _, f := range w.Findings {
			shown[f.Key] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f diagnose.Finding) bool { return shown[f.Key] })
}
