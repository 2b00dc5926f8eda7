package pki

import (
	"crypto/x509"
	"time"
)

const (
	// DefaultLife is a leaf's, unless the operator chooses a shorter one.
	DefaultLife = 365 * 24 * time.Hour
	// MinLife leaves twelve seconds for a renewal.
	MinLife = time.Minute
	// LongLife is a CA's, and that of a leaf which its program cannot take up while it runs.
	LongLife = 10 * DefaultLife
	// backdate lets a machine whose clock is somewhat behind accept a new certificate.
	backdate = time.Hour
)

// IssuedAt is when this package made a certificate.
func IssuedAt(cert *x509.Certificate) time.Time { return cert.NotBefore.Add(backdate) }

func lifeOf(cert *x509.Certificate) time.Duration { return cert.NotAfter.Sub(IssuedAt(cert)) }

// DueAt is when 80% of a certificate's life is over.
func DueAt(cert *x509.Certificate) time.Time { return DueOf(IssuedAt(cert), cert.NotAfter) }

// DueOf is DueAt for a certificate of which only the times are known.
func DueOf(issued, expires time.Time) time.Time { return expires.Add(-expires.Sub(issued) / 5) }

// Due tells whether a certificate is unreadable, not yet valid, or past 80% of its life.
func Due(certificate string, now time.Time) bool {
	cert, err := ParseCert(certificate)
	return err != nil || now.Before(cert.NotBefore) || !now.Before(DueAt(cert))
}

// Expiry is when a certificate ends, or zero if it is unreadable.
func Expiry(certificate string) time.Time {
	cert, err := ParseCert(certificate)
	if err != nil {
		return time.Time{}
	}
	return cert.NotAfter
}

// Rest is how long a certificate's holder may sleep, up to most: until it is due and, from then on,
// for a tenth of what is left of it.
func Rest(certificate string, now time.Time, most time.Duration) time.Duration {
	cert, err := ParseCert(certificate)
	switch {
	case err != nil:
		return most
	case now.Before(DueAt(cert)):
		return min(DueAt(cert).Sub(now), most)
	}
	return min(max(cert.NotAfter.Sub(now)/10, time.Second), most)
}
