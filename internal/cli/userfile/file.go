package userfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/wetdock/wetdock/internal/base/poll"
)

const (
	lockTimeout = 10 * time.Second
	maxLinks    = 40
)

// ReadFile reads a file with the user's rights.
func (u User) ReadFile(path string) (data []byte, err error) {
	err = u.withUserRights(path, func() error {
		data, err = os.ReadFile(path)
		return err
	})
	return data, err
}

// Remove deletes a file with the user's rights.
func (u User) Remove(path string) error {
	return u.withUserRights(path, func() error { return os.Remove(path) })
}

// CheckWritable returns an error if Edit would fail to write path. It changes nothing.
func (u User) CheckWritable(path string) error {
	return u.withUserRights(path, func() error {
		f, err := os.OpenFile(path, os.O_RDWR, 0)
		if errors.Is(err, fs.ErrNotExist) {
			dir := filepath.Dir(resolve(path))
			for missing(dir) {
				dir = filepath.Dir(dir)
			}
			f, err = os.CreateTemp(dir, ".wetdock-*")
			if err != nil {
				return &fs.PathError{Op: "create a file in", Path: dir, Err: errors.Unwrap(err)}
			}
			defer os.Remove(f.Name())
		}
		if err != nil {
			return err
		}
		return f.Close()
	})
}

// Edit replaces a file's content with the result of change, under the lock that kubectl uses.
// An existing file keeps its mode, its owner and the symbolic links to it. A new file is private.
func (u User) Edit(path string, change func(old []byte) ([]byte, error)) error {
	return u.withUserRights(path, func() error {
		target := resolve(path)
		if err := u.makeDir(filepath.Dir(target)); err != nil {
			return err
		}
		unlock, err := lock(path)
		if err != nil {
			return err
		}
		defer unlock()
		old, err := os.ReadFile(target)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		data, err := change(old)
		if err != nil || bytes.Equal(data, old) {
			return err
		}
		return u.write(target, data)
	})
}

// resolve follows symbolic links, even to a file that does not exist yet.
func resolve(path string) string {
	for range maxLinks {
		next, err := os.Readlink(path)
		if err != nil {
			break
		}
		if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(next) {
			next = filepath.Join(dir, next)
		}
		path = next
	}
	return path
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist) && path != filepath.Dir(path)
}

func (u User) makeDir(dir string) error {
	if !missing(dir) {
		return nil
	}
	if err := u.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	err := os.Mkdir(dir, 0o750)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err == nil && u.Sudo {
		err = os.Lchown(dir, u.UID, u.GID)
	}
	return err
}

func lock(path string) (unlock func(), err error) {
	name := path + ".lock"
	unlock = func() {} // Nobody can lock in a read-only directory, yet the file may be writable.
	err = poll.Until(context.Background(), 10*time.Millisecond, lockTimeout, func() error {
		f, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("another program is changing %s; if none is, remove %s", path, name)
		}
		if err == nil {
			f.Close()
			unlock = func() { os.Remove(name) }
		}
		return nil
	})
	return unlock, err
}

func (u User) write(path string, data []byte) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return replace(path, data, func(f *os.File) error {
			if u.Sudo {
				return f.Chown(u.UID, u.GID)
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	// Opening the file first protects a read-only file, even though its directory would allow a rename.
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	old.Close()
	err = replace(path, data, func(f *os.File) error {
		return errors.Join(copyOwner(f, info), f.Chmod(info.Mode().Perm()))
	})
	if _, mounted := errors.AsType[*os.LinkError](err); mounted || errors.Is(err, fs.ErrPermission) {
		// A mounted file, or one that another user owns, can only be written in place.
		return os.WriteFile(path, data, 0o600)
	}
	return err
}

func replace(path string, data []byte, prepare func(*os.File) error) error {
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, prepare(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
