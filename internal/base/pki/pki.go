// Package pki creates keys and certificates. All keys are ECDSA P-256, and all values are PEM text.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// Pair is a certificate with its key.
type Pair struct {
	Cert string `json:"cert"`
	Key  string `json:"key"`
	// CrossCerts is set only for a CA. It holds the CA's key cross-signed by its predecessor, then the predecessor's
	// cross-signed key, and so on. Servers send these along, so that a client that trusts only an earlier CA keeps
	// working.
	CrossCerts string `json:"bridges,omitempty"`
}

// TLS converts the pair for crypto/tls.
func (p Pair) TLS() (tls.Certificate, error) { return tls.X509KeyPair([]byte(p.Cert), []byte(p.Key)) }

// NewKey creates a private key, and returns it with its public key.
func NewKey() (private, public string, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", "", err
	}
	privateDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return "", "", err
	}
	publicDER, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return "", "", err
	}
	return encode("EC PRIVATE KEY", privateDER), encode("PUBLIC KEY", publicDER), nil
}

// ParseCert reads the first certificate in text.
func ParseCert(text string) (*x509.Certificate, error) {
	der, err := decode(text)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// EncodeCert is the inverse of ParseCert.
func EncodeCert(cert *x509.Certificate) string { return encode("CERTIFICATE", cert.Raw) }

// Pool returns a pool that trusts every certificate in bundle.
func Pool(bundle string) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM([]byte(bundle))
	return pool
}

func parsePrivate(text string) (crypto.Signer, error) {
	der, err := decode(text)
	if err != nil {
		return nil, err
	}
	return x509.ParseECPrivateKey(der)
}

func parsePublic(text string) (*ecdsa.PublicKey, error) {
	der, err := decode(text)
	if err != nil {
		return nil, err
	}
	key, err := x509.ParsePKIXPublicKey(der)
	if err != nil {
		return nil, err
	}
	public, ok := key.(*ecdsa.PublicKey)
	if !ok {
		return nil, fmt.Errorf("the key is a %T; send an ECDSA key", key)
	}
	return public, nil
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func decode(text string) ([]byte, error) {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil, errors.New("no PEM block found")
	}
	return block.Bytes, nil
}

// InBundle reports whether cert is one of those in a bundle that this package wrote.
func InBundle(cert *x509.Certificate, bundle string) bool {
	return strings.Contains(bundle, EncodeCert(cert))
}

// CheckPublicKey returns an error if Sign would reject the key.
func CheckPublicKey(text string) error {
	_, err := parsePublic(text)
	return err
}

// Clean removes the byte order marks and carriage returns that editors add to PEM text.
func Clean(text string) string { return strings.NewReplacer("\ufeff", "", "\r", "").Replace(text) }
