package agents

import (
	"crypto/x509"
	"errors"
	"net/http"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// maxRenewalSize is small, because anyone may send a renewal.
const maxRenewalSize = 8 << 10

// renew issues a machine's next certificate. This is the only route that accepts an expired one.
func (h *handlers) renew(w http.ResponseWriter, r *http.Request) error {
	var req agentapi.Renewal
	r.Body = http.MaxBytesReader(w, r.Body, maxRenewalSize)
	if err := httpapi.Read(w, r, &req); err != nil {
		return err
	}
	cert, err := h.ServiceCA.VerifyRenewal(req.Certificate, req.PublicKey, req.Proof)
	if err != nil {
		return httpapi.Errorf(http.StatusUnauthorized, "%v; see wetdock node join", err)
	}
	id, ok := wire.IdentityOf(cert)
	if !ok || id.IsService() {
		return httpapi.Errorf(http.StatusUnauthorized, "this needs a machine's certificate; see wetdock node join")
	}
	m, err := h.Management.Machine(r.Context(), id)
	if errors.Is(err, management.ErrNotFound) {
		return h.goneError(r, id)
	} else if err != nil {
		return err
	}
	if superseded(cert, m.Status.Identity, time.Now()) {
		return httpapi.Errorf(http.StatusUnauthorized, "this certificate has expired, and the machine has used a later one; "+
			"if its disk was restored to an earlier state, run wetdock node leave --force, and join again")
	}
	next, err := h.ServiceCA.Sign(h.identityLeaf(m), req.PublicKey, time.Now())
	if err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	return httpapi.Reply(w, agentapi.Admission{Certificate: next, ServiceCA: h.ServiceCA.Bundle()})
}

// superseded reports whether an expired certificate is older than the one that the machine last used. It
// does not compare with the one last issued, because that reply may have been lost.
func superseded(cert *x509.Certificate, used *v1.Validity, now time.Time) bool {
	return now.After(cert.NotAfter) && used != nil && pki.IssuedAt(cert).Before(used.IssuedAt.Time)
}
