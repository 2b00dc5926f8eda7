package jointoken

import (
	"crypto/x509"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/wetdock/wetdock/internal/wire"
)

const pinPrefix = "sha256:"

// String returns the form that ParsePin reads.
func (p Pin) String() string { return pinPrefix + hex.EncodeToString(p[:]) }

// ParsePin reads a pin in any letter case, with or without its prefix.
func ParsePin(text string) (Pin, error) {
	data, err := hex.DecodeString(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), pinPrefix))
	if err != nil || len(data) != len(Pin{}) {
		return Pin{}, errors.New("the pin is mistyped or cut short; copy it again, whole")
	}
	return Pin(data), nil
}

// Verifies reports whether a TLS chain belongs to a service's endpoint and is signed by the pinned CA. It ignores the
// time: the caller's clock may be wrong, which deserves a message of its own.
func (p Pin) Verifies(chain []*x509.Certificate) bool {
	roots := x509.NewCertPool()
	for _, cert := range chain[1:] {
		if PinOf(cert) == p {
			roots.AddCert(cert)
		}
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: wire.ServiceName, CurrentTime: chain[0].NotBefore})
	return err == nil
}
