package pki

import (
	"slices"
	"strings"
	"time"
)

// maxBridges is the number of rotations that a client outlasts without reading the CA again.
const maxBridges = 4

// Successor makes a CA for which the first one vouches. The reverse does not hold,
// so whoever trusts only the successor accepts nothing from its predecessors. The name must be new.
func (a Authority) Successor(name string, now time.Time) (Pair, error) {
	next, err := NewAuthority(name, now)
	if err != nil {
		return Pair{}, err
	}
	cert, err := ParseCert(next[0].Cert)
	if err != nil {
		return Pair{}, err
	}
	bridge, err := a.certify(cert, cert.PublicKey)
	if err != nil {
		return Pair{}, err
	}
	all := strings.SplitAfter(bridge+a[0].Bridges, "-----END CERTIFICATE-----\n")
	next[0].Bridges = strings.Join(all[:min(len(all), maxBridges)], "")
	return next[0], nil
}

// Extend certifies the first CA's key anew once it is due. All that it has signed stays valid,
// and so does the earlier certificate until its end.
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
