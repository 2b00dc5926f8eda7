package endpoint

import (
	"net/http"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// balancers answers only once the firewall's rules are in force, so what it shows is what the kernel does.
func (s *Server) balancers(w http.ResponseWriter, r *http.Request) error {
	if err := s.authorize(r, "list", "loadbalancers", ""); err != nil {
		return err
	}
	if err := s.Balancers.Enforce(r.Context()); err != nil {
		return refuse(http.StatusServiceUnavailable, "the host's rules are not as recorded: %v", err)
	}
	all, err := s.Balancers.Live(r.Context(), r.PathValue("project"), r.URL.Query().Get("cluster"))
	if err != nil {
		return err
	}
	return reply(w, v1.LoadBalancerList{Items: all})
}
