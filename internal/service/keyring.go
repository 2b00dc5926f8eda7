package service

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

const keyringFormat = 1

// keyring holds the keys that must exist before the management API does, and so cannot be kept in it.
type keyring struct {
	Format int `json:"format"`
	// ServiceCA vouches for the service, its gateways and its machines.
	ServiceCA  pki.Authority `json:"serviceCA"`
	Management plane.Keys    `json:"management"`
}

func (k *keyring) open(h home.Home, id string) error {
	switch err := atomicfile.ReadJSON(h.Keys(), k); {
	case err == nil && (k.Format > keyringFormat || len(k.ServiceCA) == 0):
		return fmt.Errorf("%s is incomplete, or from a newer wetdock; put back a copy, or run that wetdock", h.Keys())
	case err == nil:
		if err := k.Management.Check(); err != nil {
			return err
		}
		return k.extend(h)
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if _, err := os.Stat(filepath.Join(h.Planes(), id)); err == nil {
		return fmt.Errorf("%s is missing, and the management data cannot be read without it; put it back, or start anew with wetdock down --purge", h.Keys())
	}
	var err error
	*k, err = newKeyring(id)
	return err
}

func newKeyring(id string) (keyring, error) {
	ca, errCA := pki.NewAuthority(agentapi.AuthorityName(id), time.Now())
	management, errKeys := plane.NewKeys(id, time.Now())
	return keyring{Format: keyringFormat, ServiceCA: ca, Management: management}, errors.Join(errCA, errKeys)
}

// operatorConfig is the operator's client configuration, for the front door at host:port.
func (k *keyring) operatorConfig(id, frontDoor, context string) ([]byte, error) {
	operator := k.Management.Access(plane.LeafAdmin, id, frontDoor, "")
	operator.CA += k.ServiceCA.Bundle() // So that the same file reaches the service's endpoint.
	return operator.Kubeconfig(context)
}

// extend certifies the service's CA anew once it is due. That happens only at a start, since so many parts hold it.
func (k *keyring) extend(h home.Home) (err error) {
	var extended bool
	if k.ServiceCA, extended, err = k.ServiceCA.Extend(time.Now()); err != nil || !extended {
		return err
	}
	return atomicfile.WriteJSON(h.Keys(), k)
}

// renew saves the keys if the management API needs new certificates, as it does at first.
func (k *keyring) renew(h home.Home, spec plane.Spec) error {
	renewed, changed, err := k.Management.Renew(spec, k.ServiceCA, time.Now())
	if err != nil || !changed {
		return err
	}
	if err := atomicfile.WriteJSON(h.Keys(), keyring{Format: k.Format, ServiceCA: k.ServiceCA, Management: renewed}); err != nil {
		return err
	}
	k.Management = renewed
	return nil
}

// ownCertificate returns a source of the service's own certificate, which lives in memory and renews itself.
// The CA follows it in the chain, where a machine that has only a token's pin finds it.
func ownCertificate(ca pki.Authority, leaf pki.Leaf) func() (*tls.Certificate, error) {
	var (
		mu      sync.Mutex
		pem     string
		current tls.Certificate
	)
	return func() (*tls.Certificate, error) {
		mu.Lock()
		defer mu.Unlock()
		if pki.Due(pem, time.Now()) {
			pair, err := ca.Issue(leaf, time.Now())
			if err != nil {
				return nil, err
			}
			pair.Cert += ca[0].Cert
			if current, err = pair.TLS(); err != nil {
				return nil, err
			}
			pem = pair.Cert
		}
		return new(current), nil
	}
}
