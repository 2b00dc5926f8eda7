package member

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// The routes on ControlPort. routePeer is only for other members, and the others are only for the service.
const (
	routeDesiredState = "PUT /v1/order"
	routeReport       = "GET /v1/report"
	routeMissing      = "POST /v1/programs/missing"
	routePush         = "PUT /v1/programs/{digest}/{name}/{size}"
	routeLogs         = "GET /v1/logs/{program}/{lines}/{follow}"
	routeAudit        = "GET /v1/audit"
	routeProbe        = "POST /v1/probe"
	routeSwap         = "POST /v1/swap"
	routeDiscard      = "POST /v1/discard"
	routeWipe         = "POST /v1/wipe"
	routeStage        = "POST /v1/stage" // This route and the following ones hijack their connection.
	routeEtcd         = "POST /v1/etcd"
	routeStagedEtcd   = "POST /v1/stage/etcd"
	routePeer         = "POST /v1/peer/{from}/{to}"
)

// baseURL is never resolved. The connection that a request is sent on already has TLS.
const baseURL = "http://member"

// Client is how the service talks to one member. It holds no connection between calls, and sets no deadlines.
type Client struct {
	PlaneID string
	// Dial connects to the member's ControlPort.
	Dial func(context.Context) (net.Conn, error)
	// TLS holds the service's CA, and a certificate with the service's identity.
	TLS *tls.Config
}

// Apply sends the member its desired state, and does not wait until that runs. A member with a later state ignores it.
func (c Client) Apply(ctx context.Context, o DesiredState) (r Report, err error) {
	err = c.call(ctx, routeDesiredState, o, &r)
	return r, err
}

// Report returns the member's status.
func (c Client) Report(ctx context.Context) (r Report, err error) {
	err = c.call(ctx, routeReport, nil, &r)
	return r, err
}

// Supply sends the binaries of a description that the member lacks, from the directory of a binaries.Store. If it is called
// before a desired state is stored, the member can apply that state with no further help.
func (c Client) Supply(ctx context.Context, store string, d plane.Description) error {
	return c.supply(ctx, store, binariesOf(d.Programs)...)
}

func (c Client) supply(ctx context.Context, store string, files ...binaries.File) error {
	var missing []binaries.File
	if err := c.call(ctx, routeMissing, files, &missing); err != nil {
		return err
	}
	return c.Push(ctx, store, missing...)
}

// Push sends binaries from the directory of a binaries.Store.
func (c Client) Push(ctx context.Context, store string, files ...binaries.File) error {
	for _, f := range files {
		if err := c.push(ctx, store, f); err != nil {
			return fmt.Errorf("send %s: %w", f.Name, err)
		}
	}
	return nil
}

func (c Client) push(ctx context.Context, store string, f binaries.File) error {
	if err := f.Validate(); err != nil { // The name comes from the member.
		return err
	}
	file, err := os.Open(filepath.Join(store, f.Rel()))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return c.call(ctx, routePush, file, nil, f.SHA256, f.Name, strconv.FormatInt(info.Size(), 10))
}

// Logs writes a program's last lines and, with follow, those that come after. A missing log matches fs.ErrNotExist.
func (c Client) Logs(ctx context.Context, w io.Writer, program string, lines int, follow bool) error {
	err := c.copy(ctx, w, routeLogs, program, strconv.Itoa(lines), strconv.FormatBool(follow))
	if follow && ctx.Err() != nil {
		return nil //nolint:nilerr // The reader has cancelled.
	}
	return err
}

// Audit writes this member's retained audit log. If there is none, the error matches fs.ErrNotExist.
func (c Client) Audit(ctx context.Context, w io.Writer) error { return c.copy(ctx, w, routeAudit) }

// Etcd returns a client for this member's etcd.
func (c Client) Etcd() etcd.Client {
	return func(ctx context.Context) (net.Conn, error) { return c.upgrade(ctx, routeEtcd, nil) }
}

// Swap waits until an idle member's programs have stopped, and replaces its live data with the staged data.
// It keeps the previous data. With nothing staged it does nothing.
func (c Client) Swap(ctx context.Context) error { return c.call(ctx, routeSwap, nil, nil) }

// Discard deletes the staged data and the previous data.
func (c Client) Discard(ctx context.Context) error { return c.call(ctx, routeDiscard, nil, nil) }

// Wipe waits until an idle member's programs have stopped, and deletes its etcd's data.
func (c Client) Wipe(ctx context.Context) error { return c.call(ctx, routeWipe, nil, nil) }

// Probe reports whether the member can open a TCP connection to an address within two seconds. It sends nothing on it.
func (c Client) Probe(ctx context.Context, address netip.AddrPort) (connected bool, err error) {
	err = c.call(ctx, routeProbe, address, &connected)
	return connected, err
}

func (c Client) connect(ctx context.Context) (net.Conn, error) {
	raw, err := c.Dial(ctx)
	if err != nil {
		return nil, err
	}
	config := c.TLS.Clone()
	config.ServerName = wire.DoorTunnel.Name(c.PlaneID, wire.Domain)
	config.NextProtos = nil
	conn := tls.Client(raw, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		raw.Close()
		return nil, err
	}
	return conn, nil
}

func (c Client) http(ctx context.Context) *http.Client {
	// The context that net/http dials with is not cancelled with the request's context.
	dial := func(context.Context, string, string) (net.Conn, error) { return c.connect(ctx) }
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: dial}}
}

func (c Client) call(ctx context.Context, route string, body, result any, args ...string) error {
	req, err := rpc.NewRequest(ctx, baseURL, route, body, args...)
	if err != nil {
		return err
	}
	return rpc.Cause(rpc.Call(c.http(ctx), req, result))
}

func (c Client) copy(ctx context.Context, w io.Writer, route string, args ...string) error {
	req, err := rpc.NewRequest(ctx, baseURL, route, nil, args...)
	if err != nil {
		return err
	}
	body, err := rpc.Open(c.http(ctx), req)
	if refusal, ok := errors.AsType[*rpc.Error](err); ok && refusal.Status == http.StatusNotFound {
		return fmt.Errorf("there is no such log yet: %w", fs.ErrNotExist)
	}
	if err != nil {
		return rpc.Cause(err)
	}
	defer body.Close()
	_, err = io.Copy(w, body)
	return err
}
