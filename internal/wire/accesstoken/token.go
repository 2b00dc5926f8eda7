// Package accesstoken issues and verifies the short-lived tokens with which users call an API server. A gateway verifies
// them with only the service's CA bundle, since its plane has no network.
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

// TTL stays within a minute even with the 10 s for which an API server caches a valid token.
const TTL = 45 * time.Second

// The groups that an access token grants inside a cluster.
const (
	Viewers = "wetdock:viewers"
	Members = "wetdock:members"
)

// issuer also identifies the token format.
const issuer = "wetdock.io/pass/1"

// ErrInvalid is returned for anything that is not a currently valid access token for this plane.
var ErrInvalid = errors.New("this is not a valid access token")

type claims struct {
	jwt.Claims
	Groups []string `json:"groups,omitempty"`
}

// Issue returns a token that authenticates user at one plane. key is the service CA's private key.
func Issue(key crypto.PrivateKey, planeID string, user users.User, now time.Time) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	if err != nil {
		return "", err
	}
	return jwt.Signed(signer).Claims(claims{Groups: user.Groups, Claims: jwt.Claims{
		Issuer: issuer, Subject: user.Name, Audience: jwt.Audience{planeID}, Expiry: jwt.NewNumericDate(now.Add(TTL)),
	}}).Serialize()
}

// Verify returns the user that a token names, if a CA of the bundle has signed the token for this plane.
func Verify(text string, bundle []byte, planeID string, now time.Time) (users.User, error) {
	token, err := jwt.ParseSigned(text, []jose.SignatureAlgorithm{jose.ES256})
	if err != nil {
		return users.User{}, ErrInvalid
	}
	want := jwt.Expected{Issuer: issuer, AnyAudience: jwt.Audience{planeID}, Time: now}
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		var c claims
		ca, err := x509.ParseCertificate(block.Bytes)
		if err == nil && token.Claims(ca.PublicKey, &c) == nil && c.Expiry != nil && c.ValidateWithLeeway(want, 0) == nil {
			return users.User{Name: c.Subject, Groups: c.Groups}, nil
		}
	}
	return users.User{}, ErrInvalid
}
