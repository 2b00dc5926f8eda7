package pki

import (
	"crypto/ed25519"
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"
)

const day = 24 * time.Hour

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestCertificatesServeOnePurpose(t *testing.T) {
	ca, other := must(NewAuthority("ca", start)), must(NewAuthority("ca", start))
	server, client := must(ca.Issue(Server("s", "a.example", "10.0.0.1"), start)), must(ca.Issue(Client("a.example", "g"), start))
	const serving, calling = x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth
	for name, c := range map[string]struct {
		pair  Pair
		roots Authority
		host  string
		usage x509.ExtKeyUsage
		age   time.Duration
		ok    bool
	}{
		"server by name":      {server, ca, "a.example", serving, 0, true},
		"server by address":   {server, ca, "10.0.0.1", serving, 0, true},
		"another name":        {server, ca, "b.example", serving, 0, false},
		"client":              {client, ca, "", calling, 0, true},
		"server as client":    {server, ca, "", calling, 0, false},
		"client as server":    {client, ca, "", serving, 0, false},
		"CA of the same name": {client, other, "", calling, 0, false},
		"CA second in a list": {client, slices.Concat(other, ca), "", calling, 0, true},
		"clock behind":        {client, ca, "", calling, -59 * time.Minute, true},
		"after a year":        {client, ca, "", calling, 366 * day, false},
	} {
		cert := must(c.pair.TLS()).Leaf
		_, err := cert.Verify(x509.VerifyOptions{
			Roots: Pool(c.roots.Bundle()), DNSName: c.host, KeyUsages: []x509.ExtKeyUsage{c.usage}, CurrentTime: start.Add(c.age),
		})
		if (err == nil) != c.ok || cert.IsCA {
			t.Errorf("%s: error %v, is a CA: %t", name, err, cert.IsCA)
		}
	}
	if root := must(ParseCert(ca[0].Cert)); !InBundle(root, slices.Concat(other, ca).Bundle()) || InBundle(root, other.Bundle()) {
		t.Error("InBundle confuses two CAs of one name")
	}
}

func TestDueAtFourFifths(t *testing.T) {
	cert := must(must(NewAuthority("ca", start)).Issue(Client("u"), start)).Cert
	for age, want := range map[time.Duration]bool{-2 * time.Hour: true, 0: false, 291 * day: false, 292 * day: true, 400 * day: true} {
		if got := Due(cert, start.Add(age)); got != want {
			t.Errorf("at %v: due is %t", age, got)
		}
	}
	if !Due("", start) || !Due(cert[:len(cert)/2], start) {
		t.Error("an unreadable certificate is not due")
	}
}

func TestCurrentNoticesEachDifference(t *testing.T) {
	ca, next := must(NewAuthority("ca", start)), must(NewAuthority("ca", start))
	server, client := Server("s", "a.example", "10.0.0.1"), Client("u", "zz", "a")
	for name, c := range map[string]struct {
		signer         Authority
		issued, wanted Leaf
		want           bool
	}{
		"same server":     {ca, server, server, true},
		"groups reversed": {ca, client, Client("u", "a", "zz"), true},
		"user":            {ca, client, Client("v", "zz", "a"), false},
		"group":           {ca, client, Client("u", "a"), false},
		"name":            {ca, server, Server("s", "b.example", "10.0.0.1"), false},
		"address":         {ca, server, Server("s", "a.example", "10.0.0.2"), false},
		"a new first CA":  {slices.Concat(next, ca), client, client, false},
		"no CA":           {nil, client, client, false},
	} {
		if got := c.signer.Current(must(ca.Issue(c.issued, start)).Cert, c.wanted, start); got != c.want {
			t.Errorf("%s: current is %t", name, got)
		}
	}
}

func TestSignRefusesOtherKeys(t *testing.T) {
	ca := must(NewAuthority("ca", start))
	edwards := encode("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))))
	for key, want := range map[string]string{"": "no PEM block", ca[0].Key: "read the public key", edwards: "send an ECDSA key"} {
		if _, err := ca.Sign(Client("u"), key, start); err == nil || !strings.Contains(err.Error(), want) || CheckPublicKey(key) == nil {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
