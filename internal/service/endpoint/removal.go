package endpoint

import (
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// dismiss answers a machine that has no record. Only a Removal makes the answer an order:
// to be unknown is no reason to destroy anything.
func (s *Server) dismiss(r *http.Request, id wire.Identity) error {
	removal, err := s.Records.Removal(r.Context(), id)
	switch {
	case errors.Is(err, management.ErrGone):
		return refuse(http.StatusGone, "this machine was removed from its cluster; to clean it up, run wetdock node leave")
	case err != nil:
		return err
	}
	return &rpc.Error{
		Status: http.StatusGone, Message: "this machine's cluster was deleted, and it is to clean itself",
		Cleanup: &agentapi.Cleanup{MachineID: id.MachineID, EraseVolumes: removal.Spec.EraseVolumes},
	}
}

// forRemoval acts on the calling machine's Removal, if there is one.
func (s *Server) forRemoval(act func(*http.Request, *v1.Removal) error) handler {
	return func(_ http.ResponseWriter, r *http.Request) error {
		id, err := s.identity(r)
		if err != nil {
			return err
		}
		removal, err := s.Records.Removal(r.Context(), id)
		if errors.Is(err, management.ErrGone) {
			return nil
		} else if err != nil {
			return err
		}
		return client.IgnoreNotFound(act(r, removal))
	}
}

func (s *Server) wipeStarted(r *http.Request, removal *v1.Removal) error {
	return s.Records.Patch(r.Context(), removal, client.RawPatch(types.MergePatchType, []byte(`{"status":{"started":true}}`)))
}

func (s *Server) wipeDone(r *http.Request, removal *v1.Removal) error {
	return s.Records.Delete(r.Context(), removal)
}
