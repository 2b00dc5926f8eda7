package agents

import (
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

func (h *handlers) leave(_ http.ResponseWriter, r *http.Request, who caller) error {
	return h.Management.DeleteMachine(r.Context(), who.machine, r.URL.Query().Has("force"))
}

// goneError returns the error for a machine that has no Machine object. The error tells the machine to wipe itself
// only if there is a Removal, because being unknown is no reason to destroy anything.
func (h *handlers) goneError(r *http.Request, id wire.Identity) error {
	removal, err := h.Management.Removal(r.Context(), id)
	switch {
	case errors.Is(err, management.ErrNotFound):
		return httpapi.Errorf(http.StatusGone, "this machine was removed from its cluster; to clean it up, run wetdock node leave")
	case err != nil:
		return err
	}
	return &rpc.Error{
		Status: http.StatusGone, Message: "this machine's cluster was deleted, and it is to clean itself",
		Cleanup: &agentapi.Cleanup{MachineID: id.MachineID, EraseVolumes: removal.Spec.EraseVolumes},
	}
}

// forRemoval acts on the calling machine's Removal, if there is one.
func (h *handlers) forRemoval(act func(*http.Request, *v1.Removal) error) httpapi.Handler {
	return func(_ http.ResponseWriter, r *http.Request) error {
		id, err := h.identity(r)
		if err != nil {
			return err
		}
		removal, err := h.Management.Removal(r.Context(), id)
		if errors.Is(err, management.ErrNotFound) {
			return nil
		} else if err != nil {
			return err
		}
		return client.IgnoreNotFound(act(r, removal))
	}
}

func (h *handlers) wipeStarted(r *http.Request, removal *v1.Removal) error {
	return h.Management.Patch(r.Context(), removal, client.RawPatch(types.MergePatchType, []byte(`{"status":{"started":true}}`)))
}

func (h *handlers) wipeDone(r *http.Request, removal *v1.Removal) error {
	return h.Management.Delete(r.Context(), removal)
}
