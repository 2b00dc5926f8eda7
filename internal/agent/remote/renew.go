package remote

import (
	"context"
	"crypto/tls"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Renew trades an identity for one with a new key. It shows the old one in the request, since TLS would refuse it once expired.
func Renew(ctx context.Context, id state.Identity) (state.Identity, error) {
	private, public, err := pki.NewKey()
	if err != nil {
		return id, err
	}
	proof, err := id.Pair.Prove(public)
	if err != nil {
		return id, err
	}
	c := newClient(id.FrontDoor, func() *tls.Config { return &tls.Config{RootCAs: pki.Pool(id.ServiceCA)} })
	defer c.Close()
	var admission agentapi.Admission
	if err := c.Do(ctx, Call{Route: agentapi.RouteRenew, Body: agentapi.Renewal{Certificate: id.Pair.Cert, PublicKey: public, Proof: proof}}, &admission); err != nil {
		return id, err
	}
	return state.Identity{FrontDoor: id.FrontDoor, ServiceCA: admission.ServiceCA, Pair: pki.Pair{Cert: admission.Certificate, Key: private}}, nil
}

// Reconnect makes later requests take a new connection, and so the newest identity. Those under way go on.
func (c *Client) Reconnect() { c.transport.Swap(c.transport.Load().Clone()).CloseIdleConnections() }
