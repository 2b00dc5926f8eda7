package member

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire"
)

// credentials are a member's TLS configurations. Members recognize each other by the gateway's certificate, which only they hold.
type credentials struct {
	asServer, toPeers, toAPI *tls.Config
}

func credentialsOf(d plane.Description) (c credentials, err error) {
	leaf, bundle := d.GatewayIdentity()
	pair, err := leaf.TLS()
	if err != nil {
		return c, fmt.Errorf("read the gateway's certificate: %w", err)
	}
	roots := pki.Pool(bundle)
	c.toPeers = &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, RootCAs: roots}
	c.asServer = &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{pair}, SessionTicketsDisabled: true,
		// The usual check would refuse a peer, whose certificate is a server's.
		ClientAuth:       tls.RequireAnyClientCert,
		VerifyConnection: func(s tls.ConnectionState) error { return verify(s.PeerCertificates, roots, d.ID) },
	}
	c.toAPI, err = rest.TLSConfigFor(d.LocalAccess().REST())
	if err != nil {
		return c, fmt.Errorf("read the certificate for the API server: %w", err)
	}
	return c, nil
}

// verify accepts only the service and this plane's members.
func verify(chain []*x509.Certificate, roots *x509.CertPool, planeID string) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	switch {
	case isService(chain[0]):
		options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	case isPeer(chain[0], planeID):
		options.KeyUsages = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	default:
		return errors.New("the caller is neither the service nor a member of this plane")
	}
	for _, bridge := range chain[1:] {
		options.Intermediates.AddCert(bridge)
	}
	_, err := chain[0].Verify(options)
	return err
}

func isService(cert *x509.Certificate) bool {
	id, ok := wire.IdentityOf(cert)
	return ok && id.IsService()
}

func isPeer(cert *x509.Certificate, planeID string) bool {
	return slices.Contains(cert.DNSNames, wire.DoorTunnel.Name(planeID, wire.Domain))
}
