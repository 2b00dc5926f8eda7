// Package accesstoken makes and reads the short-lived tokens with which people call an API server. A gateway
// reads them with nothing but the service's CA bundle, since its plane has no network.
package accesstoken

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/wetdock/wetdock/internal/wire/users"
)

// Life, with the 10 s for which an API server remembers a good token, stays within a minute.
const Life = 45 * time.Second

// The groups that a pass gives inside a cluster.
const (
	Viewers = "wetdock:viewers"
	Members = "wetdock:members"
)

// issuer also stands for the format.
const issuer = "wetdock.io/pass/1"

// ErrInvalid is the answer for all that is no good pass for this plane, now.
var ErrInvalid = errors.New("this is no valid pass")

type claims struct {
	jwt.Claims
	Groups []string `json:"groups,omitempty"`
}

// Issue lets who into one plane. The key is the service CA's.
func Issue(key crypto.PrivateKey, planeID string, who users.Person, now time.Time) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims{Groups: who.Groups, Claims: jwt.Claims{
		Issuer: issuer, Subject: who.Name, Audience: jwt.Audience{planeID}, Expiry: jwt.NewNumericDate(now.Add(Life)),
	}}).Serialize()
}

// Read returns whom a pass names, if a CA of the bundle has signed it for this plane.
func Read(text string, bundle []byte, planeID string, now time.Time) (users.Person, error) {
	token, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return users.Person{}, ErrInvalid
	}
	want := jwt.Expected{Issuer: issuer, AnyAudience: jwt.Audience{planeID}, Time: now}
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		var c claims
		ca, err := x509.ParseCertificate(block.Bytes)
		if err == nil && token.Claims(ca.PublicKey, &c) == nil && c.Expiry != nil && c.ValidateWithLeeway(want, 0) == nil {
			return users.Person{Name: c.Subject, Groups: c.Groups}, nil
		}
	}
	return users.Person{}, ErrInvalid
}
