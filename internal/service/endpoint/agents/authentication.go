package agents

import (
	"errors"
	"net/http"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire"
)

// caller is a machine that has presented its own certificate.
type caller struct {
	machine *v1.Machine
	cluster *v1.Cluster
}

func (h *handlers) forMachine(next func(http.ResponseWriter, *http.Request, caller) error) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		who, err := h.authenticateMachine(r)
		if err != nil {
			return err
		}
		return next(w, r, who)
	}
}

// identity returns the identity in a machine's certificate, whether or not the machine is still a member.
func (h *handlers) identity(r *http.Request) (wire.Identity, error) {
	if cert := httpapi.VerifiedCertificate(r, h.ServiceCA.Bundle()); cert != nil {
		if id, ok := wire.IdentityOf(cert); ok && !id.IsService() {
			return id, nil
		}
	}
	return wire.Identity{}, httpapi.Errorf(http.StatusUnauthorized, "this needs a machine's certificate; see wetdock node join")
}

// authenticateMachine requires the Machine object, so deleting the object revokes the identity.
func (h *handlers) authenticateMachine(r *http.Request) (who caller, err error) {
	id, err := h.identity(r)
	if err != nil {
		return who, err
	}
	who.machine, err = h.Management.Machine(r.Context(), id)
	if errors.Is(err, management.ErrNotFound) {
		return who, h.goneError(r, id)
	} else if err != nil {
		return who, err
	}
	who.cluster, err = h.Management.Cluster(r.Context(), id.ClusterID)
	if errors.Is(err, management.ErrNotFound) {
		return who, httpapi.Errorf(http.StatusServiceUnavailable, "this machine's cluster is being deleted")
	}
	return who, err
}

// authenticateToken checks a join token, and finds the cluster that it is for.
func (h *handlers) authenticateToken(r *http.Request) (management.Grant, *v1.Cluster, error) {
	const remedy = "; create a new one with: wetdock node token CLUSTER"
	t, err := httpapi.BearerToken(r)
	if err != nil {
		return management.Grant{}, nil, httpapi.Errorf(http.StatusUnauthorized, "%v", err)
	}
	grant, err := h.Management.Grant(r.Context(), t)
	var c *v1.Cluster
	expires := t.Expires // An expired token's object is soon deleted, and then only the token has its expiry.
	if err == nil {
		expires = grant.Expires
		c, err = h.Management.Cluster(r.Context(), grant.ClusterID)
	}
	switch {
	case time.Now().After(expires):
		err = httpapi.Errorf(http.StatusUnauthorized, "the token expired at %s"+remedy, expires.UTC().Format(time.DateTime+" MST"))
	case errors.Is(err, management.ErrNotFound), err == nil && c.DeletionTimestamp != nil:
		err = httpapi.Errorf(http.StatusUnauthorized, "the token was revoked, or its cluster deleted"+remedy)
	case err == nil:
		httpapi.MarkAuthenticated(r)
	}
	return grant, c, err
}
