// Package keyring holds the service's own keys, and the operator's credentials that come from them.
package keyring

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Format is the newest format of the keyring that this wetdock reads and writes.
const Format = 1

// Keyring holds the keys that must exist before the management API does, and so cannot be kept in it.
type Keyring struct {
	Format int `json:"format"`
	// ServiceCA signs the certificates of the service, its gateways and its machines.
	ServiceCA  pki.Authority `json:"serviceCA"`
	Management plane.Keys    `json:"management"`
}

// Open reads a home's keys, or creates them for a new service. Renew saves new ones.
func (k *Keyring) Open(h home.Home, id string) error {
	switch err := atomicfile.ReadJSON(h.Keys(), k); {
	case err == nil && (k.Format > Format || len(k.ServiceCA) == 0):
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
		return fmt.Errorf("%s is missing, and the management data cannot be read without it; put it back, or start anew with wetdock down --purge",
			h.Keys())
	}
	var err error
	*k, err = New(id)
	return err
}

// New creates the keys of a new service.
func New(id string) (Keyring, error) {
	ca, errCA := pki.NewAuthority(agentapi.AuthorityName(id), time.Now())
	management, errKeys := plane.NewKeys(id, time.Now())
	return Keyring{Format: Format, ServiceCA: ca, Management: management}, errors.Join(errCA, errKeys)
}

// OperatorConfig returns the operator's kubeconfig, for the front door at host:port.
func (k *Keyring) OperatorConfig(id, frontDoor, context string) ([]byte, error) {
	operator := k.Management.Access(plane.LeafAdmin, id, frontDoor, "")
	operator.CA += k.ServiceCA.Bundle() // So that the same file reaches the service's endpoint.
	return operator.Kubeconfig(context)
}

// extend renews the service's CA once it is due. That happens only at startup, since many components hold a copy of the CA.
func (k *Keyring) extend(h home.Home) (err error) {
	var extended bool
	k.ServiceCA, extended, err = k.ServiceCA.Extend(time.Now())
	if err != nil || !extended {
		return err
	}
	return atomicfile.WriteJSON(h.Keys(), k)
}

// Renew saves the keys if the management API needs new certificates, as it does at first.
func (k *Keyring) Renew(h home.Home, spec plane.Spec) error {
	renewed, changed, err := k.Management.Renew(spec, k.ServiceCA, time.Now())
	if err != nil || !changed {
		return err
	}
	if err := atomicfile.WriteJSON(h.Keys(), Keyring{Format: k.Format, ServiceCA: k.ServiceCA, Management: renewed}); err != nil {
		return err
	}
	k.Management = renewed
	return nil
}
