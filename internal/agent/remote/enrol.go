package remote

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"runtime"
	"strings"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// TrustError means that the server is not the service that issued the token. The token was not sent.
type TrustError struct{ message string }

func (e *TrustError) Error() string { return e.message }

// WithToken returns a client that authenticates with the token, and trusts only the CA that the token pins.
func WithToken(t jointoken.Token) *Client {
	c := newClient(t.FrontDoor, func() *tls.Config {
		// The roots are not known beforehand, so VerifyConnection does all of the usual check.
		return &tls.Config{
			InsecureSkipVerify: true,
			VerifyConnection:   func(s tls.ConnectionState) error { return verifyPinned(s.PeerCertificates, t) },
		}
	})
	c.bearer = t.Reveal()
	return c
}

func verifyPinned(chain []*x509.Certificate, t jointoken.Token) error {
	leaf := chain[0]
	if t.CA.Verifies(chain) {
		return nil
	}
	if id, ok := strings.CutPrefix(leaf.Issuer.CommonName, agentapi.AuthorityName("")); ok && randomid.Valid(id) && id != t.ServiceID {
		return &TrustError{fmt.Sprintf("the token was made by another service than the one at %s; make one there with: wetdock node token CLUSTER",
			t.FrontDoor)}
	}
	return &TrustError{fmt.Sprintf("the server at %s is not signed by the CA that the token pins; "+
		"check that the address leads to wetdock's front door, and that no proxy on the way opens TLS", t.FrontDoor)}
}

// Enrol exchanges the client's token for an identity. The key never leaves this machine.
func (c *Client) Enrol(ctx context.Context, frontDoor, name string) (state.Identity, error) {
	private, public, err := pki.NewKey()
	if err != nil {
		return state.Identity{}, err
	}
	var admission agentapi.Admission
	err = c.Do(ctx, Call{
		Route: agentapi.RouteJoin, Body: agentapi.JoinRequest{Name: name, Architecture: runtime.GOARCH, PublicKey: public},
	}, &admission)
	return state.Identity{FrontDoor: frontDoor, ServiceCA: admission.ServiceCA, Pair: pki.Pair{Cert: admission.Certificate, Key: private}}, err
}
