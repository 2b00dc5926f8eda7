//go:build e2e && linux

package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/rig"
)

func TestConsoleSignIn(t *testing.T) {
	h := sharedHost(t)
	paste := func(v *rig.ConsoleClient, link, next string) rig.Page {
		return v.Send(t, http.MethodPost, "/sign-in", url.Values{"link": {link}, "next": {next}})
	}
	link := rig.Get[userapi.ConsoleLink](t, h.Wetdock, "console")
	path, secret, _ := strings.Cut(strings.TrimPrefix(link.URL, consoleOrigin), "#")
	v := h.NewConsoleClient(t, consoleOrigin)

	preview := v.Get(t, path)
	assertPage(t, "a preview", preview, 200, "Sign in")
	assertMatches(t, preview.Header.Get("Content-Security-Policy"),
		`^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'`)
	assertPage(t, "a page before signing in", v.Get(t, "/projects/default/pools"), 303, `^/sign-in\?next=%2Fprojects%2Fdefault%2Fpools`)
	first := paste(v, " "+strings.ToUpper(link.URL)+"\r\n", "/projects/default/pools")
	assertPage(t, "the link, as a mail program left it", first, 303, "^/projects/default/pools$")
	assertMatches(t, first.Header.Get("Set-Cookie"), `^__Host-.*; HttpOnly; Secure; SameSite=Lax`)
	assertPage(t, "the pools", v.Get(t, "/projects/default/pools"), 200, "default-external")
	assertPage(t, "the link again", paste(v, link.URL, ""), 403, "already used")
	_, undated, _ := strings.Cut(secret, "-")
	assertPage(t, "an old link", paste(v, strconv.FormatInt(time.Now().Unix(), 36)+"-"+undated, ""), 403, "This link has expired")
	assertPage(t, "half a link", paste(v, link.URL[:len(link.URL)-9], ""), 403, "not a whole sign-in link")
	assertPage(t, "a next page elsewhere", paste(v, h.Wetdock.Run(t, "console"), "//web.example.test/"), 303, "^/$")
	assertPage(t, "a large form", paste(v, strings.Repeat("x", 65<<10), ""), 413, "at most 64 KiB")

	cookie, err := http.ParseSetCookie(first.Header.Get("Set-Cookie"))
	must(t, err)
	assertPage(t, "a session's secret as a link", paste(v, cookie.Value, ""), 403)
	kept, err := os.ReadFile(filepath.Join(h.Home.Logs(), "service.log"))
	must(t, err)
	stored := h.Management(t).Run(t, "get", "secrets", "--namespace=wetdock-system", "--selector=wetdock.io/console",
		"-o", `go-template={{range .items}}{{.metadata}}{{range .data}}{{base64decode .}}{{end}}{{end}}`)
	assertMatches(t, stored, "console-session-")
	if all := string(kept) + stored; strings.Contains(all, secret) || strings.Contains(all, cookie.Value) {
		t.Error("a secret is in the service's log or Secrets")
	}

	// A copy of the cookie is worthless once its owner has signed out.
	v.SignIn(t, h.Wetdock.Run(t, "console"))
	origin, err := url.Parse(consoleOrigin)
	must(t, err)
	copied := h.NewConsoleClient(t, consoleOrigin)
	copied.Client.Jar.SetCookies(origin, v.Client.Jar.Cookies(origin))
	assertPage(t, "a copy", copied.Get(t, "/"), 303, "^/projects/default/clusters")
	assertPage(t, "sign out", v.Post(t, "/sign-out", ""), 303)
	eventually(t, func() error { return matches(copied.Get(t, "/").Header.Get("Location"), `^/sign-in\?ended=expired$`) })
	assertPage(t, "an ended session", copied.Get(t, "/sign-in?ended=expired"), 200, "Your sign-in has expired")

	// Failed guesses throttle only the address that they come from.
	guesser := h.NewConsoleClient(t, consoleOrigin)
	guesser.Client.Transport.(*http.Transport).DialContext = h.internet.Dial
	var last rig.Page
	for tries := 0; tries < 30 && last.Status != http.StatusTooManyRequests; tries++ {
		last = paste(guesser, link.URL, "")
	}
	assertPage(t, "many guesses", last, 429, "too many attempts")
	v.SignIn(t, h.Wetdock.Run(t, "console"))
}

func TestConsoleProvider(t *testing.T) {
	h := sharedHost(t)
	h.startProvider(t)
	h.Wetdock.Run(t, "project", "grant", "default", "ada@example.com", "--role", "viewer")
	t.Cleanup(func() { h.Wetdock.Run(t, "project", "revoke", "default", "ada@example.com") })
	// This test's failed sign-ins count against an address that no other test uses.
	visit := func() *rig.ConsoleClient {
		v := h.NewConsoleClient(t, consoleOrigin)
		v.Client.Transport.(*http.Transport).DialContext = (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}).DialContext
		return v
	}
	v := visit()
	assertPage(t, "the sign-in page", v.Get(t, "/sign-in"), 200, "Sign in with localhost")
	back := func(user string) string {
		return strings.TrimPrefix(signInAtProvider(t, v.Get(t, "/sign-in/provider?next=/projects/default/pools").Header.Get("Location"),
			user), consoleOrigin)
	}
	assertPage(t, "someone without a role", v.Get(t, back("passer-by")), 403, "has no role in any project")
	callback := back("ada")
	assertPage(t, "the answer in another browser", visit().Get(t, callback), 403, "began in another browser")
	assertPage(t, "the answer", v.Get(t, callback), 303, "^/projects/default/pools")
	assertMatches(t, v.Get(t, "/projects/default/pools").Text, "ada@example.com", "held by this project")
	assertPage(t, "the answer again", v.Get(t, callback), 403, "This sign-in has expired")
}

func TestConsoleCertificate(t *testing.T) {
	t.Parallel()
	h := newHost(t, nstest.NewHost(t))
	const name = "console.example.test"
	ca, err := pki.NewAuthority("the operator's own", time.Now())
	must(t, err)
	certFile, keyFile := filepath.Join(h.Dir, "cert.pem"), filepath.Join(h.Dir, "key.pem")
	renew := func(commonName string) {
		pair, err := ca.Issue(pki.Server(commonName, name), time.Now())
		must(t, err)
		must(t, errors.Join(os.WriteFile(certFile, []byte(pair.Cert), 0o600), os.WriteFile(keyFile, []byte(pair.Key), 0o600)))
	}
	shows := func(commonName string) error {
		raw, err := h.net.Dial(t.Context(), "tcp", net.JoinHostPort("127.0.0.1", "7443"))
		if err != nil {
			return err
		}
		conn := tls.Client(raw, &tls.Config{
			ServerName: name, RootCAs: pki.Pool(ca.Bundle()),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
				return nil, errors.New("a browser was asked for a certificate")
			},
		})
		defer conn.Close()
		if err := conn.HandshakeContext(t.Context()); err != nil {
			return err
		}
		if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != commonName {
			return fmt.Errorf("the console shows the certificate %q, not %q", got, commonName)
		}
		return nil
	}

	renew("first")
	assertFails(t, h.Wetdock.Try("serve", "--console-cert", certFile), "--console-cert and --console-key go together")
	assertFails(t, h.Wetdock.Try("serve", "--console-cert", certFile, "--console-key", certFile),
		"not a PEM certificate and its unencrypted key")
	h.Wetdock.Start(t, "serve", "--advertise", name, "--console-cert", certFile, "--console-key", keyFile)
	eventually(t, func() error { return shows("first") })
	// The command line trusts only the service's CA.
	assertMatches(t, h.Wetdock.Run(t, "console", "--project", "default"),
		`^https://console.example.test:7443/sign-in\?next=/projects/default/clusters#\w+-\w+$`)
	renew("second")
	eventually(t, func() error { return shows("second") })
}
