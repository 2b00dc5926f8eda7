package endpoint

import (
	"crypto/x509"
	"errors"
	"net/http"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// maxRenewal is small, since anyone may send one.
const maxRenewal = 8 << 10

// renew gives a machine its next identity. It is all that an expired one is good for.
func (s *Server) renew(w http.ResponseWriter, r *http.Request) error {
	var req agentapi.Renewal
	r.Body = http.MaxBytesReader(w, r.Body, maxRenewal)
	if err := read(w, r, &req); err != nil {
		return err
	}
	cert, err := s.ServiceCA.CheckProof(req.Certificate, req.PublicKey, req.Proof)
	if err != nil {
		return refuse(http.StatusUnauthorized, "%v; see wetdock node join", err)
	}
	id, ok := wire.IdentityOf(cert)
	if !ok || id.IsService() {
		return refuse(http.StatusUnauthorized, "this needs a machine's certificate; see wetdock node join")
	}
	m, err := s.Records.Machine(r.Context(), id)
	if errors.Is(err, management.ErrGone) {
		return s.dismiss(r, id)
	} else if err != nil {
		return err
	}
	if superseded(cert, m.Status.Identity, time.Now()) {
		return refuse(http.StatusUnauthorized, "this certificate has expired, and the machine has used a later one; "+
			"if its disk was put back to an earlier state, run wetdock node leave --force, and join again")
	}
	next, err := s.ServiceCA.Sign(s.identityLeaf(m), req.PublicKey, time.Now())
	if err != nil {
		return refuse(http.StatusBadRequest, "%v", err)
	}
	return reply(w, agentapi.Admission{Certificate: next, ServiceCA: s.ServiceCA.Bundle()})
}

// superseded goes by the certificate that was last used, not the one last issued: that answer may have been lost.
func superseded(cert *x509.Certificate, used *v1.Validity, now time.Time) bool {
	return now.After(cert.NotAfter) && used != nil && pki.IssuedAt(cert).Before(used.IssuedAt.Time)
}
