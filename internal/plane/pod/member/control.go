package member

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// maxRequest is the size of the largest Secret, and so of the largest desired state.
const maxRequest = 1 << 20

type handler func(http.ResponseWriter, *http.Request) error

func (m *member) serveControl(ctx context.Context) error {
	l, err := listen(ctx, fmt.Sprint(":", installation.ControlPort))
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	for route, h := range map[string]handler{
		routeDesiredState: m.serveDesiredState, routeReport: m.serveReport, routeMissing: m.serveMissing, routePush: m.servePush,
		routeLogs: serveLogs, routeAudit: serveAudit, routeProbe: serveProbe,
		routeEtcd: serveSocket(plane.EtcdSocket), routeStagedEtcd: serveSocket(data.EtcdSocket()),
		routeStage: m.serveStage, routeSwap: m.serveSwap, routeDiscard: m.serveDiscard, routeWipe: m.serveWipe,
	} {
		mux.Handle(route, h.only(isService))
	}
	planeID := m.desired.Load().Description.ID
	mux.Handle(routePeer, handler(m.servePeer).only(func(cert *x509.Certificate) bool { return isPeer(cert, planeID) }))
	return serve(ctx, tls.NewListener(l, &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return m.desired.Load().asServer, nil },
	}), mux)
}

// only serves callers whose certificate, which the handshake has verified, is allowed.
func (h handler) only(allowed func(*x509.Certificate) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := refuse(http.StatusForbidden, errors.New("this caller may not ask a member for that"))
		if allowed(r.TLS.PeerCertificates[0]) {
			err = h(w, r)
		}
		rpc.Fail(w, err)
	}
}

func refuse(status int, err error) error { return &rpc.Error{Status: status, Message: err.Error()} }

func body(r *http.Request) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r.Body, maxRequest+1))
	if len(text) > maxRequest {
		return nil, refuse(http.StatusRequestEntityTooLarge, fmt.Errorf("a request to a member holds at most %d bytes", maxRequest))
	}
	return text, err
}

func decode(r *http.Request, v any) error {
	text, err := body(r)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, v); err != nil {
		return refuse(http.StatusBadRequest, err)
	}
	return nil
}

func (m *member) serveDesiredState(w http.ResponseWriter, r *http.Request) error {
	text, err := body(r)
	if err != nil {
		return err
	}
	if err := m.accept(text); err != nil {
		return refuse(http.StatusBadRequest, err)
	}
	m.reconcile()
	return m.serveReport(w, r)
}

func (m *member) serveReport(w http.ResponseWriter, _ *http.Request) error {
	return json.NewEncoder(w).Encode(m.report())
}

func (m *member) serveMissing(w http.ResponseWriter, r *http.Request) error {
	var files []binaries.File
	if err := decode(r, &files); err != nil {
		return err
	}
	missing, err := m.binaries.expect(files)
	if err != nil {
		return err
	}
	return json.NewEncoder(w).Encode(missing)
}

func (m *member) servePush(_ http.ResponseWriter, r *http.Request) error {
	size, err := strconv.ParseInt(r.PathValue("size"), 10, 64)
	if err != nil {
		return refuse(http.StatusBadRequest, err)
	}
	file := binaries.File{Name: r.PathValue("name"), SHA256: r.PathValue("digest"), Size: size}
	if err := m.binaries.volume.Receive(file, r.Body); err != nil {
		_, _ = io.Copy(io.Discard, io.LimitReader(r.Body, size)) // A caller that is still sending would miss the error.
		return err
	}
	m.reconcile()
	return nil
}

func serveProbe(w http.ResponseWriter, r *http.Request) error {
	var address netip.AddrPort
	if err := decode(r, &address); err != nil {
		return err
	}
	if !address.IsValid() {
		return refuse(http.StatusBadRequest, errors.New("a probe needs an address and a port"))
	}
	conn, err := (&net.Dialer{Timeout: 2 * time.Second}).DialContext(r.Context(), "tcp", address.String())
	if err == nil {
		conn.Close()
	}
	return json.NewEncoder(w).Encode(err == nil)
}

func serveSocket(path string) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		etcd, err := unixsock.Dial("unix", path)
		if err != nil {
			return refuse(http.StatusServiceUnavailable, errors.New("the member's etcd does not run"))
		}
		defer etcd.Close()
		caller, err := hijack(w, r)
		if err == nil {
			join(r.Context(), etcd, caller)
		}
		return err
	}
}
