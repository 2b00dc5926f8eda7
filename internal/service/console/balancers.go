//go:build linux

package console

import (
	"net/http"
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

type balancerRow struct {
	*v1.LoadBalancer
	State state
}

// Reach describes who can connect to a port.
func (b balancerRow) Reach(a v1.Access) string {
	sources := "anyone"
	if len(a.Sources) == 0 {
		return "nobody"
	} else if !slices.Equal(a.Sources, []string{"0.0.0.0/0"}) {
		sources = strings.Join(truncateList(a.Sources, 6), ", ")
	}
	if b.Spec.AdmitsAnyLink() {
		return sources
	}
	from := "the cluster and the host"
	if via := b.Status.Live.Via; len(via) > 0 {
		from = "the cluster, the host and the networks behind " + strings.Join(via, ", ")
	}
	if sources == "anyone" {
		return from
	}
	return sources + ", from " + from
}

// Anchor returns the ID of the load balancer's traffic path on its cluster's page.
func (b balancerRow) Anchor() string { return pathID(b.Spec.Service) }

func balancerState(lb *v1.LoadBalancer) state {
	s, live := healthOf(lb.Status.Conditions), lb.Status.Live
	switch {
	case s.Tone != good || live == nil:
		return state{bad, "Closed", s.Message}
	case live.Endpoints != nil && *live.Endpoints == 0:
		return state{bad, "Refusing", "the Service has no ready pod"}
	case len(live.Backends) == 0:
		return state{bad, "Refusing", "no node is in rotation"}
	}
	return state{Tone: good, Label: "Open"}
}

type balancersPage struct {
	Rows  []balancerRow
	Pager pager
}

func (v *pageView) balancers() error {
	all, err := v.console.Balancers(v.ctx, v.Project, "")
	if err != nil {
		return err
	}
	var page balancersPage
	all, page.Pager = paginate(all, v.Form)
	for i := range all {
		page.Rows = append(page.Rows, balancerRow{&all[i], balancerState(&all[i])})
	}
	return v.show(http.StatusOK, "balancers", "Load balancers", page)
}

type poolRow struct {
	*v1.AddressPool
	// Default is true if the project's Services take their addresses from this pool unless they name another.
	Default bool
}

// pools shows the operator every pool with its total usage. Other users see the project's pools with the project's usage.
func (v *pageView) pools() (err error) {
	var list v1.AddressPoolList
	if v.User.IsOperator() {
		err = v.console.API.List(v.ctx, &list)
	} else {
		err = v.call(userapi.RoutePools, nil, &list, v.Project)
	}
	if err != nil {
		return err
	}
	var granted []*v1.AddressPool
	for i := range list.Items {
		if list.Items[i].GrantedTo(v.Project) {
			granted = append(granted, &list.Items[i])
		}
	}
	var rows []poolRow
	for i := range list.Items {
		p := &list.Items[i]
		rows = append(rows, poolRow{p, v1.DefaultPool(granted, p.Spec.Type) == p})
	}
	return v.show(http.StatusOK, "pools", "Address pools", rows)
}

// truncateList shortens a list to at most limit entries.
func truncateList(all []string, limit int) []string {
	if len(all) <= limit {
		return all
	}
	return append(all[:limit-1:limit-1], "and "+count(len(all)-limit+1, "other"))
}
