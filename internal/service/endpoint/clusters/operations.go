package clusters

import (
	"errors"
	"net/http"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (h *handlers) beginOperation(w http.ResponseWriter, r *http.Request, c *v1.Cluster) error {
	user, err := h.Guard.User(r)
	if err != nil {
		return err
	}
	var req userapi.OperationRequest
	if err := httpapi.Read(w, r, &req); err != nil {
		return err
	}
	httpapi.AuditEntry(r).Detail = req.Type
	if req.DryRun {
		httpapi.AuditEntry(r).Detail += ", dry run"
	}
	plan, err := h.Operations.Begin(r.Context(), c, req, user.Name)
	if refusal, ok := errors.AsType[validation.Refusal](err); ok {
		return httpapi.Errorf(http.StatusConflict, "%v", refusal)
	} else if err != nil {
		return err
	}
	return httpapi.Reply(w, plan)
}
