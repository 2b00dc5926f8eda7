package pki

import (
	"cmp"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Authority is a list of CAs: the first signs, and all are trusted.
type Authority []Pair

// NewAuthority creates a CA.
func NewAuthority(name string, now time.Time) (Authority, error) {
	private, _, err := NewKey()
	if err != nil {
		return nil, err
	}
	key, err := parsePrivate(private)
	if err != nil {
		return nil, err
	}
	template := authorityTemplate(name, now)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return Authority{{Cert: encode("CERTIFICATE", der), Key: private}}, nil
}

func authorityTemplate(name string, now time.Time) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(LongLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
}

// Bundle returns every trusted certificate.
func (a Authority) Bundle() string {
	var b strings.Builder
	for _, ca := range a {
		b.WriteString(ca.Cert)
	}
	return b.String()
}

// Leaf describes a certificate: a server certificate if it has hosts, and otherwise a client certificate.
type Leaf struct {
	Subject pkix.Name
	Hosts   []string // names and addresses
	// Lifetime is DefaultLifetime if zero.
	Lifetime time.Duration
}

// WithLifetime returns a copy of the leaf with the given lifetime.
func (l Leaf) WithLifetime(lifetime time.Duration) Leaf {
	l.Lifetime = lifetime
	return l
}

// Client describes a Kubernetes user's certificate.
func Client(user string, groups ...string) Leaf {
	return Leaf{Subject: pkix.Name{CommonName: user, Organization: groups}}
}

// Server describes a server's certificate.
func Server(name string, hosts ...string) Leaf {
	return Leaf{Subject: pkix.Name{CommonName: name}, Hosts: hosts}
}

// Issue creates a key and its certificate.
func (a Authority) Issue(leaf Leaf, now time.Time) (Pair, error) {
	private, public, err := NewKey()
	if err != nil {
		return Pair{}, err
	}
	cert, err := a.Sign(leaf, public, now)
	return Pair{Cert: cert, Key: private}, err
}

// Sign issues a certificate for someone else's key. The certificate's content comes from leaf alone.
func (a Authority) Sign(leaf Leaf, publicKey string, now time.Time) (string, error) {
	public, err := parsePublic(publicKey)
	if err != nil {
		return "", fmt.Errorf("read the public key: %w", err)
	}
	cert, err := a.certify(leaf.template(now), public)
	if err == nil && len(leaf.Hosts) > 0 {
		cert += a[0].CrossCerts
	}
	return cert, err
}

func (a Authority) certify(template *x509.Certificate, public any) (string, error) {
	if len(a) == 0 {
		return "", errors.New("there is no CA to sign with")
	}
	issuer, err := ParseCert(a[0].Cert)
	if err != nil {
		return "", fmt.Errorf("read the CA: %w", err)
	}
	key, err := parsePrivate(a[0].Key)
	if err != nil {
		return "", fmt.Errorf("read the CA's key: %w", err)
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, public, key)
	if err != nil {
		return "", err
	}
	return encode("CERTIFICATE", der), nil
}

// SignedByFirst reports whether a certificate names the first CA of a bundle as its issuer.
func SignedByFirst(certificate, bundle string) bool {
	cert, errCert := ParseCert(certificate)
	issuer, errIssuer := ParseCert(bundle)
	return errCert == nil && errIssuer == nil && slices.Equal(cert.AuthorityKeyId, issuer.SubjectKeyId)
}

// Current reports whether a certificate is signed by the first CA, matches leaf, has no longer a lifetime than leaf, and
// is not yet due for renewal.
func (a Authority) Current(certificate string, leaf Leaf, now time.Time) bool {
	if len(a) == 0 || Due(certificate, now) || !SignedByFirst(certificate, a[0].Cert) {
		return false
	}
	cert, err := ParseCert(certificate)
	if err != nil {
		return false
	}
	want := leaf.template(now)
	return lifetimeOf(cert) <= lifetimeOf(want)+time.Second &&
		cert.Subject.CommonName == want.Subject.CommonName &&
		slices.Equal(slices.Sorted(slices.Values(cert.Subject.Organization)), slices.Sorted(slices.Values(want.Subject.Organization))) &&
		slices.Equal(cert.DNSNames, want.DNSNames) &&
		slices.EqualFunc(cert.IPAddresses, want.IPAddresses, net.IP.Equal)
}

func (l Leaf) template(now time.Time) *x509.Certificate {
	t := &x509.Certificate{
		Subject:               l.Subject,
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.Add(cmp.Or(l.Lifetime, DefaultLifetime)),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if len(l.Hosts) > 0 {
		t.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	for _, host := range l.Hosts {
		if addr, err := netip.ParseAddr(host); err == nil {
			t.IPAddresses = append(t.IPAddresses, addr.AsSlice())
		} else {
			t.DNSNames = append(t.DNSNames, host)
		}
	}
	return t
}
