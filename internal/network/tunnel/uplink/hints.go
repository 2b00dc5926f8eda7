//go:build linux

package uplink

import (
	"crypto/x509"
	"errors"
	"net"
	"strings"
)

// handshakeHint returns a remedy for the handshake errors whose own text does not say what to do.
func handshakeHint(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "; this is not the service that the machine joined, or a proxy on the way opens TLS"
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "; check this machine's clock"
	}
	// crypto/tls has no type for the alerts that it receives.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		switch alert := op.Err.Error(); {
		case strings.Contains(alert, "unrecognized name"):
			return "; the cluster is starting, stopped or deleted; see wetdock cluster list"
		case strings.Contains(alert, "certificate"):
			return "; the gateway does not accept this machine's certificate; run wetdock node leave, and join again"
		}
	}
	return ""
}
