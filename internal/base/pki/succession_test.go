package pki

import (
	"crypto/x509"
	"fmt"
	"testing"
	"time"
)

func verifies(pair Pair, roots Authority, at time.Time) bool {
	_, err := must(ParseCert(pair.Cert)).Verify(x509.VerifyOptions{
		Roots: Pool(roots.Bundle()), Intermediates: Pool(pair.Cert), CurrentTime: at, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	return err == nil
}

func TestBridgesLeadOnlyFromOldToNew(t *testing.T) {
	line := []Authority{must(NewAuthority("ca", born))}
	for i := range maxBridges + 1 {
		line = append(line, Authority{must(line[i].Successor(fmt.Sprint("ca ", i), born))})
	}
	for i, signer := range line {
		server := must(signer.Issue(Server("s", "a.example"), born))
		for j, trusted := range line {
			if want := j <= i && i-j <= maxBridges; verifies(server, trusted, born) != want {
				t.Errorf("a server of CA %d, for a client that trusts CA %d: want %t", i, j, want)
			}
		}
	}
}

func TestExtendKeepsWhatWasSigned(t *testing.T) {
	ca, due := must(NewAuthority("ca", born)), born.Add(LongLife/5*4)
	if _, changed, err := ca.Extend(due.Add(-day)); changed || err != nil {
		t.Errorf("extended early: %v", err)
	}
	next, changed, err := ca.Extend(due)
	if !changed || err != nil || !Expiry(next[0].Cert).Equal(due.Add(LongLife)) {
		t.Fatalf("not extended: %v", err)
	}
	before, after := must(ca.Issue(Client("u"), due)), must(next.Issue(Client("u"), due))
	if !verifies(before, next, due) || !verifies(after, ca, due) || !next.Current(before.Cert, Client("u"), due) {
		t.Error("the two certificates of one CA do not stand for each other")
	}
}

func TestShortLife(t *testing.T) {
	ca, leaf := must(NewAuthority("ca", born)), Client("u").For(100*time.Second)
	cert := must(ca.Issue(leaf, born)).Cert
	for age, want := range map[time.Duration]struct {
		due  bool
		rest time.Duration
	}{0: {false, time.Minute}, 79: {false, time.Second}, 80: {true, 2 * time.Second}, 500: {true, time.Second}} {
		if now := born.Add(age * time.Second); Due(cert, now) != want.due || Rest(cert, now, time.Minute) != want.rest {
			t.Errorf("after %d s: due %t, rest %v", age, Due(cert, now), Rest(cert, now, time.Minute))
		}
	}
	if ca.Current(must(ca.Issue(Client("u"), born)).Cert, leaf, born) || !ca.Current(cert, leaf, born) {
		t.Error("a certificate must be replaced just if it lives longer than it should")
	}
}

func TestProofNeedsTheKey(t *testing.T) {
	ca := must(NewAuthority("ca", born))
	own, other := must(ca.Issue(Client("u"), born)), must(ca.Issue(Client("v"), born))
	foreign := must(must(NewAuthority("ca", born)).Issue(Client("u"), born))
	for name, c := range map[string]struct {
		cert  string
		proof []byte
		ok    bool
	}{
		"its own":                 {own.Cert, must(own.Prove("next")), true},
		"for another key":         {own.Cert, must(own.Prove("other")), false},
		"by another key":          {own.Cert, must(other.Prove("next")), false},
		"none":                    {own.Cert, nil, false},
		"another CA of that name": {foreign.Cert, must(foreign.Prove("next")), false},
		"no certificate":          {"", must(own.Prove("next")), false},
	} {
		if _, err := ca.CheckProof(c.cert, "next", c.proof); (err == nil) != c.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}
