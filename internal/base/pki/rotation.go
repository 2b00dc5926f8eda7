package pki

import (
	"slices"
	"strings"
	"time"
)

// maxCrossCerts is the number of rotations that a client survives without reading the CA again.
const maxCrossCerts = 4

// Successor creates a CA that is cross-signed by the first one. The reverse does not hold, so a client that trusts only
// the successor accepts nothing from its predecessors. The name must be new.
func (a Authority) Successor(name string, now time.Time) (Pair, error) {
	next, err := NewAuthority(name, now)
	if err != nil {
		return Pair{}, err
	}
	cert, err := ParseCert(next[0].Cert)
	if err != nil {
		return Pair{}, err
	}
	crossCert, err := a.certify(cert, cert.PublicKey)
	if err != nil {
		return Pair{}, err
	}
	all := strings.SplitAfter(crossCert+a[0].CrossCerts, "-----END CERTIFICATE-----\n")
	next[0].CrossCerts = strings.Join(all[:min(len(all), maxCrossCerts)], "")
	return next[0], nil
}

// Extend issues a new certificate for the first CA's key once the current one is due. Everything that the CA has signed
// stays valid, and so does the earlier certificate until it expires.
func (a Authority) Extend(now time.Time) (extended Authority, changed bool, err error) {
	old, err := ParseCert(a[0].Cert)
	if err != nil || now.Before(DueAt(old)) {
		return a, false, err
	}
	template := authorityTemplate(old.Subject.CommonName, now)
	template.SubjectKeyId = old.SubjectKeyId
	cert, err := a.certify(template, old.PublicKey)
	if err != nil {
		return a, false, err
	}
	extended = slices.Clone(a)
	extended[0].Cert = cert
	return extended, true, nil
}
