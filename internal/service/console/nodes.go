//go:build linux

package console

import (
	"net/http"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

type nodesPage struct {
	Machines []v1.Machine
	Pager    pager
	// Volumes lists the volumes that no claim uses.
	Volumes []v1.Volume
	// Loss describes what the requested change in the number of nodes would destroy.
	Loss  string
	Token userapi.TokenInfo
}

func (v *pageView) machines() ([]v1.Machine, error) {
	return v.console.Management.Machines(v.ctx, v.Cluster.Status.ID)
}

func (v *pageView) volumes() ([]v1.Volume, error) {
	var list v1.VolumeList
	err := v.console.Management.List(v.ctx, &list, client.InNamespace(v.Project), client.MatchingLabels{v1.ClusterLabel: v.Cluster.Name})
	slices.SortFunc(list.Items, func(a, b v1.Volume) int { return strings.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(list.Items, func(o v1.Volume) bool { return o.Spec.ClusterID != v.Cluster.Status.ID }), err
}

func (v *pageView) nodes() error { return v.showNodes(http.StatusOK, nodesPage{}) }

func (v *pageView) showNodes(status int, page nodesPage) error {
	machines, err := v.machines()
	if err != nil {
		return err
	}
	volumes, err := v.volumes()
	if err != nil {
		return err
	}
	page.Volumes = slices.DeleteFunc(volumes, func(o v1.Volume) bool { return o.Status.Phase == v1.VolumeBound })
	page.Machines, page.Pager = paginate(machines, form{Values: v.r.URL.Query()})
	v.Form.setDefault("nodes", v.Cluster.Spec.Nodes)
	return v.show(status, "nodes", "Nodes of "+v.Cluster.Name, page)
}

func (v *pageView) join() error {
	var page nodesPage
	if err := v.call(userapi.RouteCreateToken, userapi.TokenRequest{}, &page.Token, v.Project, v.Cluster.Name); err != nil {
		return v.showNodes(v.addFormError(err), page)
	}
	return v.showNodes(http.StatusOK, page)
}
