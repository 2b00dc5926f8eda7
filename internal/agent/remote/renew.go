package remote

import (
	"context"
	"crypto/tls"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Renew exchanges an identity for one with a new key. It sends the old certificate in the request body, since TLS would
// reject an expired one.
func Renew(ctx context.Context, id state.Identity) (state.Identity, error) {
	private, public, err := pki.NewKey()
	if err != nil {
		return id, err
	}
	signature, err := id.Pair.SignRenewal(public)
	if err != nil {
		return id, err
	}
	c := newClient(id.FrontDoor, func() *tls.Config { return &tls.Config{RootCAs: pki.Pool(id.ServiceCA)} })
	defer c.Close()
	var admission agentapi.Admission
	renewal := agentapi.Renewal{Certificate: id.Pair.Cert, PublicKey: public, Proof: signature}
	if err := c.Do(ctx, Call{Route: agentapi.RouteRenew, Body: renewal}, &admission); err != nil {
		return id, err
	}
	return state.Identity{
		FrontDoor: id.FrontDoor, ServiceCA: admission.ServiceCA, Pair: pki.Pair{Cert: admission.Certificate, Key: private},
	}, nil
}

// Reconnect makes later requests use a new connection, and so the newest identity. Requests in flight continue.
func (c *Client) Reconnect() { c.transport.Swap(c.transport.Load().Clone()).CloseIdleConnections() }
