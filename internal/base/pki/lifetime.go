package pki

import (
	"crypto/x509"
	"time"
)

const (
	// DefaultLifetime is a leaf's lifetime, unless the operator chooses a shorter one.
	DefaultLifetime = 365 * 24 * time.Hour
	// MinLifetime leaves twelve seconds for a renewal.
	MinLifetime = time.Minute
	// LongLifetime is the lifetime of a CA, and of a leaf that its program cannot reload while running.
	LongLifetime = 10 * DefaultLifetime
	// backdate lets a machine whose clock is somewhat behind accept a new certificate.
	backdate = time.Hour
)

// IssuedAt returns when this package issued a certificate.
func IssuedAt(cert *x509.Certificate) time.Time { return cert.NotBefore.Add(backdate) }

func lifetimeOf(cert *x509.Certificate) time.Duration { return cert.NotAfter.Sub(IssuedAt(cert)) }

// DueAt returns when a certificate is due for renewal: after 80% of its lifetime.
func DueAt(cert *x509.Certificate) time.Time { return DueOf(IssuedAt(cert), cert.NotAfter) }

// DueOf is DueAt for a certificate of which only the times are known.
func DueOf(issued, expires time.Time) time.Time { return expires.Add(-expires.Sub(issued) / 5) }

// Due reports whether a certificate needs renewal: it is unreadable, not yet valid, or past 80% of its lifetime.
func Due(certificate string, now time.Time) bool {
	cert, err := ParseCert(certificate)
	return err != nil || now.Before(cert.NotBefore) || !now.Before(DueAt(cert))
}

// Expiry returns when a certificate expires, or zero if it is unreadable.
func Expiry(certificate string) time.Time {
	cert, err := ParseCert(certificate)
	if err != nil {
		return time.Time{}
	}
	return cert.NotAfter
}

// NextCheckIn returns how long a certificate's holder may sleep, up to limit. That is until the certificate is due and,
// from then on, a tenth of its remaining lifetime.
func NextCheckIn(certificate string, now time.Time, limit time.Duration) time.Duration {
	cert, err := ParseCert(certificate)
	switch {
	case err != nil:
		return limit
	case now.Before(DueAt(cert)):
		return min(DueAt(cert).Sub(now), limit)
	}
	return min(max(cert.NotAfter.Sub(now)/10, time.Second), limit)
}
