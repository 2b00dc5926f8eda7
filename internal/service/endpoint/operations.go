package endpoint

import (
	"errors"
	"net/http"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (s *Server) operate(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	who, err := s.person(r)
	if err != nil {
		return err
	}
	var req userapi.OperationRequest
	if err := read(w, r, &req); err != nil {
		return err
	}
	if noteOf(r).Detail = req.Type; req.DryRun {
		noteOf(r).Detail += ", dry run"
	}
	plan, err := s.Clusters.Begin(r.Context(), c, req, who.Name)
	if refusal, ok := errors.AsType[cluster.Refusal](err); ok {
		return refuse(http.StatusConflict, "%v", refusal)
	} else if err != nil {
		return err
	}
	return reply(w, plan)
}
