package keyring

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
)

// WriteClientConfigs updates the operator's kubeconfig, and the copy of each user who ran sudo wetdock up.
func WriteClientConfigs(h home.Home, kubeconfig []byte) error {
	copies, _ := filepath.Glob(filepath.Join(h.Operators(), "[0-9]*"))
	var err error
	for _, path := range append(copies, h.ClientConfig()) {
		err = errors.Join(err, writeForOwner(path, kubeconfig))
	}
	return err
}

// writeForOwner replaces a file atomically, and preserves its owner throughout.
func writeForOwner(path string, data []byte) error {
	var was syscall.Stat_t
	if syscall.Lstat(path, &was) != nil || was.Uid == 0 {
		return atomicfile.Write(path, data, 0o600)
	}
	if was.Size == int64(len(data)) { // Its owner may have made it huge.
		if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
			return nil
		}
	}
	next := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".next")
	if err := atomicfile.Write(next, data, 0o600); err != nil {
		return err
	}
	return errors.Join(os.Chown(next, int(was.Uid), int(was.Gid)), os.Rename(next, path))
}
