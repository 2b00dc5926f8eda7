//go:build linux

package gateway

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"
)

func TestWhoIsAdmitted(t *testing.T) {
	host := netip.MustParseAddr("203.0.113.1")
	open := newRoutes(Config{})
	limited := newRoutes(Config{
		Machines: []Machine{machine(1)}, APISources: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/25"), netip.MustParsePrefix("2001:db8::/48")},
	})
	for from, want := range map[string]bool{
		"192.0.2.127": true, "192.0.2.128": false, "2001:db8::1": true, "2001:db8:1::1": false,
		"127.0.0.1": true, "::1": true, "203.0.113.1": true, "203.0.113.2": false,
		"10.208.0.1": true, "10.208.0.2": false,
		"10.244.1.5": false, // Pods never show their own address to the host, so this is a neighbour's.
	} {
		if addr := netip.MustParseAddr(from); limited.admits(addr, host) != want || !open.admits(addr, host) {
			t.Errorf("%s: want %t with ranges, and true without", from, want)
		}
	}
}

func TestSourceRanges(t *testing.T) {
	c := newCluster(t, 1)
	c.ready.Store(true)
	config := c.ca.Config(pkix.Name{CommonName: "admin"})
	config.ServerName = c.apiName()
	from := func(addr string) *net.Dialer { return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(addr)}} }
	ask := func(addr string) string {
		return get(&http.Transport{TLSClientConfig: config, DialContext: from(addr).DialContext, DisableKeepAlives: true}, "https://"+c.door)
	}
	const allowed, denied = "10.1.0.1", "10.2.0.1"
	var open [2]net.Conn
	for i, addr := range []string{allowed, denied} {
		conn, err := tls.DialWithDialer(from(addr), "tcp", c.door, config)
		c.check(err)
		defer conn.Close()
		open[i] = conn
	}

	c.config.APISources = []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16")}
	_, c.config.APIServing.Cert, c.config.APIServing.Key = c.ca.Files(c.path("api"), pkix.Name{CommonName: "api"}, c.apiName())
	c.save()
	_ = open[1].SetReadDeadline(time.Now().Add(deadline))
	if _, err := open[1].Read(make([]byte, 1)); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("the denied client's connection is still open: %v", err)
	}
	_, _ = open[0].Write([]byte("GET / HTTP/1.0\r\n\r\n"))
	if _, err := open[0].Read(make([]byte, 1)); err != nil {
		t.Errorf("the allowed client's connection: %v", err)
	}
	for addr, want := range map[string]string{allowed: "first ready", "127.0.0.1": "first ready", denied: "your address 10.2.0.1 is in none"} {
		if got := ask(addr); !strings.Contains(got, want) {
			t.Errorf("%s gets %q, want %q", addr, got, want)
		}
	}

	// Denied clients that only begin handshakes use up the explanations, and nothing else.
	c.eventually(func() error {
		for range explanationsBurst {
			conn, err := tls.DialWithDialer(from(denied), "tcp", c.door, config)
			if err != nil && strings.Contains(err.Error(), "access denied") {
				return nil
			}
			c.check(err)
			conn.Close()
		}
		return errors.New("every denied client gets a handshake")
	})
	if got := ask(allowed); got != "first ready=true" {
		t.Errorf("the allowed client gets %q", got)
	}
}
