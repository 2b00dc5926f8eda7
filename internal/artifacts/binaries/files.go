package binaries

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

func isBinary(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() > 0
}

// mkdirPublic creates dir and its parents readable by all, whatever the umask, because each control plane runs as its own user.
func mkdirPublic(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := mkdirPublic(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o755); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// save writes r to a new file, and returns the SHA-256 and size of what it wrote.
func save(path string, r io.Reader) (digest string, size int64, err error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return "", 0, err
	}
	digest, size, err = hash(io.TeeReader(r, f))
	return digest, size, errors.Join(err, f.Close())
}

func hash(r io.Reader) (digest string, size int64, err error) {
	h := sha256.New()
	size, err = io.Copy(h, r)
	return hex.EncodeToString(h.Sum(nil)), size, err
}

// copyFile is save from a file.
func copyFile(to, from string) (digest string, err error) {
	f, err := os.Open(from)
	if err != nil {
		return "", err
	}
	defer f.Close()
	digest, _, err = save(to, f)
	return digest, err
}

// finalize makes a file executable by all, and syncs it before it gets its final name.
func finalize(path string) error {
	f, err := os.OpenFile(path, syncAccess, 0)
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(path, 0o755), f.Sync(), f.Close())
}

// resetDir replaces dir with an empty directory.
func resetDir(dir string) error {
	return errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700))
}
