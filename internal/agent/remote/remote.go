// Package remote is a machine's client of the service's endpoint.
package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/network/tunnel/uplink"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// Client calls the service with a token, or with a machine's identity.
type Client struct {
	transport atomic.Pointer[http.Transport]
	bearer    string
}

func newClient(frontDoor string, config func() *tls.Config) *Client {
	client := &Client{}
	client.transport.Store(&http.Transport{
		ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute,
		// After a change of address, only these pings would abort a long poll.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 5 * time.Second, PingTimeout: 10 * time.Second},
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
			defer cancel()
			raw, err := uplink.DialFrontDoor(ctx, frontDoor)
			if err != nil {
				return nil, fmt.Errorf("cannot reach the service at %s: %w", frontDoor, err)
			}
			c := config()
			c.ServerName = wire.ServiceName
			c.NextProtos = []string{"h2"}
			c.MinVersion = tls.VersionTLS13
			conn := tls.Client(raw, c)
			if err := conn.HandshakeContext(ctx); err != nil {
				raw.Close()
				if _, untrusted := errors.AsType[*TrustError](err); !untrusted {
					err = fmt.Errorf("the service does not answer at %s: %w", frontDoor, err)
				}
				return nil, err
			}
			return conn, nil
		},
	})
	return client
}

func (c *Client) http() *http.Client { return &http.Client{Transport: c.transport.Load()} }

// TLS returns a configuration that presents an identity, and trusts the service's CA.
func TLS(id state.Identity) *tls.Config {
	return &tls.Config{RootCAs: pki.Pool(id.ServiceCA), GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		cert, err := id.Pair.TLS()
		return &cert, err
	}}
}

// AsMachine returns a client that calls identity for each new connection, and so picks up a renewal.
func AsMachine(identity func() state.Identity) *Client {
	return newClient(identity().FrontDoor, func() *tls.Config { return TLS(identity()) })
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.http().CloseIdleConnections() }

// Call is one request to a route.
type Call struct {
	Route string
	Args  []string
	Query url.Values
	Body  any
}

func (c *Client) request(ctx context.Context, call Call) (*http.Request, error) {
	req, err := rpc.NewRequest(ctx, "https://"+wire.ServiceName, call.Route, call.Body, call.Args...)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = call.Query.Encode()
	if c.bearer != "" {
		req.Header.Set("Authorization", "Bearer "+c.bearer)
	}
	return req, nil
}

// Do decodes the JSON response into result, unless result is nil.
func (c *Client) Do(ctx context.Context, call Call, result any) error {
	req, err := c.request(ctx, call)
	if err != nil {
		return err
	}
	return rpc.Cause(rpc.Call(c.http(), req, result))
}

// Open returns the response body.
func (c *Client) Open(ctx context.Context, call Call) (io.ReadCloser, error) {
	req, err := c.request(ctx, call)
	if err != nil {
		return nil, err
	}
	body, err := rpc.Open(c.http(), req)
	return body, rpc.Cause(err)
}

// Fetch fills the store with the files that it lacks, each checked against its digest.
func (c *Client) Fetch(ctx context.Context, store *binaries.Store, files []agentapi.File, progress func(string)) error {
	for _, f := range files {
		if store.Has(binaries.File(f)) {
			continue
		}
		progress(fmt.Sprintf("Fetching %s (%d MiB)", f.Name, (f.Size+1<<20-1)>>20))
		body, err := c.Open(ctx, Call{Route: agentapi.RouteBinary, Args: []string{f.SHA256, f.Name}})
		if err == nil {
			err = store.Receive(binaries.File(f), body)
			body.Close()
		}
		if err != nil {
			return fmt.Errorf("fetch %s: %w", f.Name, err)
		}
	}
	return nil
}

// IsGone reports whether the service answered 410 Gone: this machine, or the requested archive, has been deleted for good.
func IsGone(err error) bool {
	rpcErr, ok := errors.AsType[*rpc.Error](err)
	return ok && rpcErr.Status == http.StatusGone
}

// CleanupRequest returns the cleanup request that err carries for this machine, or nil. The result can be trusted only
// for a client from AsMachine, which has verified the service.
func CleanupRequest(err error, machineID string) *agentapi.Cleanup {
	rpcErr, ok := errors.AsType[*rpc.Error](err)
	if !ok || rpcErr.Status != http.StatusGone || rpcErr.Cleanup == nil || machineID == "" || rpcErr.Cleanup.MachineID != machineID {
		return nil
	}
	return rpcErr.Cleanup
}
