// Package tunneltest holds what the tests and benchmarks of the tunnel share.
package tunneltest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

// CA signs whatever it is asked to.
type CA struct {
	t    testing.TB
	root tls.Certificate
}

// NewCA creates a CA that is valid for a day.
func NewCA(t testing.TB) *CA {
	ca := &CA{t: t}
	ca.root = ca.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return ca
}

// Config returns a config that trusts this CA and holds a new certificate from it, valid for a client and for a server of the names.
func (ca *CA) Config(subject pkix.Name, names ...string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(ca.root.Leaf)
	cert := ca.sign(&x509.Certificate{Subject: subject, DNSNames: names, KeyUsage: x509.KeyUsageDigitalSignature})
	return &tls.Config{Certificates: []tls.Certificate{cert}, RootCAs: roots, ClientCAs: roots}
}

// Files is Config as PEM files, whose paths begin with prefix.
func (ca *CA) Files(prefix string, subject pkix.Name, names ...string) (caFile, certFile, keyFile string) {
	cert := ca.Config(subject, names...).Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	ca.must(err)
	write := func(suffix, kind string, der []byte) string {
		path := prefix + suffix
		ca.must(atomicfile.WriteDerived(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("-ca.crt", "CERTIFICATE", ca.root.Leaf.Raw), write(".crt", "CERTIFICATE", cert.Leaf.Raw), write(".key", "PRIVATE KEY", key)
}

func (ca *CA) sign(template *x509.Certificate) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ca.must(err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := ca.root.Leaf, ca.root.PrivateKey
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	ca.must(err)
	leaf, err := x509.ParseCertificate(der)
	ca.must(err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func (ca *CA) must(err error) {
	if err != nil {
		ca.t.Fatal(err)
	}
}
