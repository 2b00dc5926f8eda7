package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
)

// claim is what a proof signs. The prefix keeps it from meaning anything else.
func claim(nextPublic string) []byte {
	sum := sha256.Sum256([]byte("wetdock renewal\x00" + nextPublic))
	return sum[:]
}

// Prove signs that the pair's holder wants another key certified. Replayed, it gets only that key certified again.
func (p Pair) Prove(nextPublic string) ([]byte, error) {
	key, err := parsePrivate(p.Key)
	if err != nil {
		return nil, err
	}
	return key.Sign(rand.Reader, claim(nextPublic), crypto.SHA256)
}

// CheckProof returns the client's certificate, expired or not, if one of these CAs signed it and its key made the proof.
func (a Authority) CheckProof(certificate, nextPublic string, proof []byte) (*x509.Certificate, error) {
	cert, err := ParseCert(certificate)
	if err != nil {
		return nil, err
	}
	signed := false
	for _, ca := range a {
		issuer, err := ParseCert(ca.Cert)
		signed = signed || err == nil && cert.CheckSignatureFrom(issuer) == nil
	}
	if !signed {
		return nil, errors.New("the certificate is not from this CA")
	}
	if key, ok := cert.PublicKey.(*ecdsa.PublicKey); !ok || !ecdsa.VerifyASN1(key, claim(nextPublic), proof) {
		return nil, errors.New("the proof was not made with the certificate's key")
	}
	return cert, nil
}
