package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"errors"
)

// renewalDigest returns what a renewal request signs. The prefix keeps the signature from being valid for any other purpose.
func renewalDigest(nextPublic string) []byte {
	sum := sha256.Sum256([]byte("wetdock renewal\x00" + nextPublic))
	return sum[:]
}

// SignRenewal signs a request by the pair's holder to certify another key. A replay only gets the same key certified again.
func (p Pair) SignRenewal(nextPublic string) ([]byte, error) {
	key, err := parsePrivate(p.Key)
	if err != nil {
		return nil, err
	}
	return key.Sign(rand.Reader, renewalDigest(nextPublic), crypto.SHA256)
}

// VerifyRenewal returns the client's certificate, expired or not, if one of these CAs issued it and its key made the signature.
func (a Authority) VerifyRenewal(certificate, nextPublic string, signature []byte) (*x509.Certificate, error) {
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
	if key, ok := cert.PublicKey.(*ecdsa.PublicKey); !ok || !ecdsa.VerifyASN1(key, renewalDigest(nextPublic), signature) {
		return nil, errors.New("the signature was not made with the certificate's key")
	}
	return cert, nil
}
