package fake

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/wire"
)

// serve does a gateway's work until ctx ends. It checks clients against the Description's keys, as an API server would.
func (p *Plane) serve(ctx context.Context, door net.Listener) {
	var running sync.WaitGroup
	defer running.Wait()
	server := &http.Server{Handler: p.apiHandler(), ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
			files := p.Description().Files
			pair, err := tls.X509KeyPair(files[plane.APIServer+".crt"], files[plane.APIServer+".key"])
			return &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert, NextProtos: []string{"h2"}}, err
		},
	}}
	running.Go(func() {
		<-ctx.Done()
		server.Close()
	})
	// It returns once the server is closed.
	_ = server.ServeTLS(apiClients{door, func(c net.Conn) { running.Go(func() { p.serveTunnel(ctx, c) }) }}, "", "")
	door.Close()
}

// apiClients passes all other connections to tunnels.
type apiClients struct {
	net.Listener
	tunnels func(net.Conn)
}

func (l apiClients) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil || c.(*frontdoor.Conn).Door == wire.DoorAPI {
			return c, err
		}
		l.tunnels(c)
	}
}

func (p *Plane) apiHandler() http.Handler {
	// The same configuration has already reached the API server, so neither call fails.
	target, _ := url.Parse(p.API.Config.Host)
	transport, _ := rest.TransportFor(p.API.Config)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = p.Requests.Wrap(transport), log.New(io.Discard, "", 0)

	mux := http.NewServeMux()
	mux.Handle("/", proxy)
	mux.HandleFunc("/api/v1/nodes/{node}/proxy/healthz/ping", func(http.ResponseWriter, *http.Request) {})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		trusted := x509.VerifyOptions{Roots: pki.Pool(p.Description().LocalAccess().CA), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		if _, err := r.TLS.PeerCertificates[0].Verify(trusted); err != nil {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

// serveTunnel answers the service's questions about the tunnels.
func (p *Plane) serveTunnel(ctx context.Context, c net.Conn) {
	defer c.Close()
	leaf, serviceCA := p.Description().GatewayIdentity()
	pair, err := leaf.TLS()
	if err != nil {
		return
	}
	caller, err := tunnel.Handshake(ctx, c, &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: pki.Pool(serviceCA)})
	if err != nil {
		return
	}
	session := caller.Admit(tunnel.Options{Handle: func(stream *tunnel.Stream) {
		if stream.Kind != tunnel.KindStatus {
			stream.Refuse("a fake gateway only reports its status")
			return
		}
		defer stream.Close()
		var status gateway.Status
		p.update(func() { status.Machines = maps.Clone(p.tunnels) })
		_ = json.NewEncoder(stream).Encode(status) // The service has stopped waiting.
	}})
	_ = session.Run(ctx) // It ends with the connection.
}

func (p *Plane) setTunnel(machineID string, connected bool) {
	p.update(func() {
		if p.tunnels[machineID].Connected != connected {
			p.tunnels[machineID] = gateway.Tunnel{Connected: connected, Since: time.Now(), RoundTrip: time.Millisecond}
		}
	})
}
