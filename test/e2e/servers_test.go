//go:build e2e && linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func serveHTTP(t testing.TB, l net.Listener, handler http.Handler) {
	server := &httptest.Server{Listener: l, Config: &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}}
	server.Start()
	t.Cleanup(server.Close)
}

// serveTLS serves with a new self-signed certificate for the names, and returns it as PEM.
func serveTLS(t testing.TB, l net.Listener, handler http.Handler, names ...string) (ca []byte) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	cert := &x509.Certificate{
		Subject: pkix.Name{CommonName: names[0]}, DNSNames: names,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, cert, cert, key.Public(), key)
	must(t, err)
	serveHTTP(t, tls.NewListener(l, &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}), handler)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// serveDNS answers for every name below example.test with webAddress.
func serveDNS(t testing.TB, on *nstest.Host, addr string) {
	t.Helper()
	var packets net.PacketConn
	must(t, netns.Do(on.Path(), func() (err error) { packets, err = net.ListenPacket("udp", addr); return err }))
	answer := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		reply.RecursionAvailable = true
		if q := query.Question[0]; !dns.IsSubDomain("example.test.", q.Name) {
			reply.Rcode = dns.RcodeNameError
		} else if q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: q.Qclass}, A: net.ParseIP(webAddress)}}
		}
		_ = w.WriteMsg(reply)
	})
	streams := on.Listen(addr)
	var servers sync.WaitGroup
	servers.Go(func() { _ = dns.ActivateAndServe(nil, packets, answer) })
	servers.Go(func() { _ = dns.ActivateAndServe(streams, nil, answer) })
	t.Cleanup(func() {
		packets.Close()
		streams.Close()
		servers.Wait()
	})
}

// countConnections accepts and closes every connection.
func countConnections(t testing.TB, l net.Listener) *atomic.Int64 {
	var count atomic.Int64
	var loop sync.WaitGroup
	loop.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			count.Add(1)
			conn.Close()
		}
	})
	t.Cleanup(func() {
		l.Close()
		loop.Wait()
	})
	return &count
}

// serveProxy runs an HTTP proxy that allows CONNECT only to the keys of targets, and dials their values.
// It returns the number of connections that it has passed on.
func serveProxy(t testing.TB, on *nstest.Host, addr string, targets map[string]string) *atomic.Int64 {
	var count atomic.Int64
	serveHTTP(t, on.Listen(addr), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target, allowed := targets[r.Host]
		if r.Method != http.MethodConnect || !allowed {
			http.Error(w, "the proxy does not allow "+r.Host, http.StatusForbidden)
			return
		}
		far, err := on.Dial(r.Context(), "tcp", target)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		count.Add(1)
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		var up sync.WaitGroup
		up.Go(func() {
			_, _ = io.Copy(far, buffered)
			far.Close()
		})
		_, _ = io.Copy(near, far)
		near.Close()
		up.Wait()
	}))
	return &count
}
