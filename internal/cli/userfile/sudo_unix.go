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

// act runs do with the user's rights, so that no link of theirs can steer root's hand.
// Root's own rights are used only where the whole path is root's.
func (u User) act(path string, do func() error) error {
	if !u.Sudo {
		return do()
	}
	err := u.become(do)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if u.beyondReach(path) {
		return do()
	}
	return fmt.Errorf("%w (under sudo, wetdock acts here as the calling user; make it theirs with chown)", err)
}

// become changes the whole process, which must be doing nothing else with files.
func (u User) become(do func() error) (err error) {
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

// beyondReach tells that the user has had no say in where path leads: everything on the way is root's,
// or lies in a folder that only root may enter.
func (u User) beyondReach(path string) bool {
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

// Give makes a plain file that root wrote the user's.
func (u User) Give(path string) error {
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
