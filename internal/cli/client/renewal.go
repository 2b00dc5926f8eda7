package client

import (
	"os"
	"path/filepath"
	"strconv"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/cli/userfile"
)

func operatorCopyPath(h home.Home, user userfile.User) string {
	uid := os.Getuid()
	if user.Sudo {
		uid = user.UID
	}
	return filepath.Join(h.Operators(), strconv.Itoa(uid))
}

// Subscribe gives the user a copy of the operator's Config in the service's home.
// The service keeps that copy current, so it never has to write to a user's directories.
func (c *Config) Subscribe(h home.Home, user userfile.User) error {
	path := operatorCopyPath(h, user)
	if err := atomicfile.Write(path, c.Data, 0o600); err != nil {
		return err
	}
	return user.Chown(path)
}

// renewed returns the user's subscribed copy if it has a newer certificate for the same user of the same service.
// Otherwise it returns c.
func (c *Config) renewed(h home.Home, user userfile.User) *Config {
	fresh, err := ReadConfig(operatorCopyPath(h, user))
	if err != nil || fresh.Service() != c.Service() {
		return c
	}
	old, errOld := pki.ParseCert(string(c.rest.CertData))
	next, errNext := pki.ParseCert(string(fresh.rest.CertData))
	if errOld != nil || errNext != nil || old.Subject.CommonName != next.Subject.CommonName || !next.NotBefore.After(old.NotBefore) {
		return c
	}
	// If this write fails, the next command finds the subscribed copy again.
	_ = user.Edit(c.Path, func([]byte) ([]byte, error) { return fresh.Data, nil })
	fresh.Path = c.Path
	return fresh
}
