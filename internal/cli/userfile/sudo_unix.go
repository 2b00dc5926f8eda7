//go:build unix

package userfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// withUserRights runs do with the user's rights, so that the user's symbolic links cannot redirect root's file access.
// It falls back to root's rights only if root controls the whole path.
func (u User) withUserRights(path string, do func() error) error {
	if !u.Sudo {
		return do()
	}
	err := u.switchUser(do)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if u.onlyRootControls(path) {
		return do()
	}
	return fmt.Errorf("%w (under sudo, wetdock acts here as the calling user; make it theirs with chown)", err)
}

// switchUser runs do with the user's effective IDs. This affects the whole process, which must not access other files meanwhile.
func (u User) switchUser(do func() error) (err error) {
	groups, err := syscall.Getgroups()
	if err != nil {
		return err
	}
	gid := os.Getegid()
	defer func() {
		err = errors.Join(err, syscall.Seteuid(0), syscall.Setegid(gid), syscall.Setgroups(groups))
	}()
	if syscall.Setgroups(u.groups) != nil { // macOS takes at most 16.
		_ = syscall.Setgroups(nil)
	}
	if err := errors.Join(syscall.Setegid(u.GID), syscall.Seteuid(u.UID)); err != nil {
		return fmt.Errorf("act as user %d: %w", u.UID, err)
	}
	return do()
}

// onlyRootControls reports whether the user cannot influence where path leads: each element belongs to root, or lies in a
// directory that only root may enter.
func (u User) onlyRootControls(path string) bool {
	path, err := filepath.Abs(path)
	if err != nil {
		return false
	}
	safe := true
	for ; path != "/"; path = filepath.Dir(path) {
		info, err := os.Lstat(path)
		switch {
		case err != nil:
		case info.Sys().(*syscall.Stat_t).Uid != 0:
			safe = false
		case info.Mode()&fs.ModeSymlink != 0:
			safe = false
		case info.IsDir() && info.Mode().Perm()&0o011 == 0:
			safe = true
		}
	}
	return safe
}

// Chown makes the user the owner of a regular file that root has written.
func (u User) Chown(path string) error {
	if !u.Sudo {
		return nil
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Nlink != 1 {
		return fmt.Errorf("%s is not a plain file with one name; remove it and try again", path)
	}
	return f.Chown(u.UID, u.GID)
}

func copyOwner(to *os.File, from fs.FileInfo) error {
	stat := from.Sys().(*syscall.Stat_t)
	return to.Chown(int(stat.Uid), int(stat.Gid))
}
