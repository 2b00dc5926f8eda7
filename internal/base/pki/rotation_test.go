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

func TestCrossCertsLeadOnlyFromOldToNew(t *testing.T) {
	generations := []Authority{must(NewAuthority("ca", start))}
	for i := range maxCrossCerts + 1 {
		generations = append(generations, Authority{must(generations[i].Successor(fmt.Sprint("ca ", i), start))})
	}
	for i, signer := range generations {
		server := must(signer.Issue(Server("s", "a.example"), start))
		for j, trusted := range generations {
			if want := j <= i && i-j <= maxCrossCerts; verifies(server, trusted, start) != want {
				t.Errorf("a server of CA %d, for a client that trusts CA %d: want %t", i, j, want)
			}
		}
	}
}

func TestExtendKeepsWhatWasSigned(t *testing.T) {
	ca, due := must(NewAuthority("ca", start)), start.Add(LongLifetime/5*4)
	if _, changed, err := ca.Extend(due.Add(-day)); changed || err != nil {
		t.Errorf("extended early: %v", err)
	}
	next, changed, err := ca.Extend(due)
	if !changed || err != nil || !Expiry(next[0].Cert).Equal(due.Add(LongLifetime)) {
		t.Fatalf("not extended: %v", err)
	}
	before, after := must(ca.Issue(Client("u"), due)), must(next.Issue(Client("u"), due))
	if !verifies(before, next, due) || !verifies(after, ca, due) || !next.Current(before.Cert, Client("u"), due) {
		t.Error("the two certificates of one CA are not interchangeable")
	}
}

func TestShortLifetime(t *testing.T) {
	ca, leaf := must(NewAuthority("ca", start)), Client("u").WithLifetime(100*time.Second)
	cert := must(ca.Issue(leaf, start)).Cert
	for age, want := range map[time.Duration]struct {
		due   bool
		sleep time.Duration
	}{0: {false, time.Minute}, 79: {false, time.Second}, 80: {true, 2 * time.Second}, 500: {true, time.Second}} {
		if now := start.Add(age * time.Second); Due(cert, now) != want.due || NextCheckIn(cert, now, time.Minute) != want.sleep {
			t.Errorf("after %d s: due %t, sleep %v", age, Due(cert, now), NextCheckIn(cert, now, time.Minute))
		}
	}
	if ca.Current(must(ca.Issue(Client("u"), start)).Cert, leaf, start) || !ca.Current(cert, leaf, start) {
		t.Error("a certificate must be replaced exactly when it lives longer than it should")
	}
}

func TestRenewalNeedsTheKey(t *testing.T) {
	ca := must(NewAuthority("ca", start))
	own, other := must(ca.Issue(Client("u"), start)), must(ca.Issue(Client("v"), start))
	foreign := must(must(NewAuthority("ca", start)).Issue(Client("u"), start))
	for name, c := range map[string]struct {
		cert  string
		proof []byte
		ok    bool
	}{
		"its own":                 {own.Cert, must(own.SignRenewal("next")), true},
		"for another key":         {own.Cert, must(own.SignRenewal("other")), false},
		"by another key":          {own.Cert, must(other.SignRenewal("next")), false},
		"none":                    {own.Cert, nil, false},
		"another CA of that name": {foreign.Cert, must(foreign.SignRenewal("next")), false},
		"no certificate":          {"", must(own.SignRenewal("next")), false},
	} {
		if _, err := ca.VerifyRenewal(c.cert, "next", c.proof); (err == nil) != c.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}
