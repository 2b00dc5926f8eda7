package projects

import (
	"errors"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
)

func (h *handlers) projects(w http.ResponseWriter, r *http.Request) error {
	user, err := h.Guard.User(r)
	if err != nil {
		return err
	}
	all, err := project.ForUser(r.Context(), h.Management, user)
	for i := 0; i < len(all.Items) && err == nil; i++ {
		all.Items[i].Used, err = project.Usage(r.Context(), h.Management, all.Items[i].Name)
	}
	if err != nil {
		return err
	}
	return httpapi.Reply(w, all)
}

func (h *handlers) pools(w http.ResponseWriter, r *http.Request, p *v1.Project) error {
	var pools v1.AddressPoolList
	var balancers v1.LoadBalancerList
	err := errors.Join(
		h.Management.APIReader.List(r.Context(), &pools),
		h.Management.List(r.Context(), &balancers, client.InNamespace(p.Name)))
	if err != nil {
		return err
	}
	return httpapi.Reply(w, v1.AddressPoolList{Items: project.PoolsOf(p.Name, pools.Items, balancers.Items)})
}
