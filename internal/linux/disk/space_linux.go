package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const (
	// minFreeBytes is the space that etcd needs to keep running: it preallocates 64 MB for each file of its log.
	minFreeBytes = 80 << 20
	// The reserve is so small that the disk still counts as full after the reserve is released.
	reserveSize   = 48 << 20
	releaseAt     = 16 << 20
	restoreAt     = 256 << 20
	minFreeInodes = 64
)

// Free returns the bytes that are available to a user other than root on the disk that holds path.
func Free(path string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(path, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: path, Err: err}
	}
	if stat.Files > 0 && stat.Ffree < minFreeInodes {
		return 0, nil
	}
	return int64(stat.Bavail) * stat.Frsize, nil
}

// SameFileSystem reports whether two paths are known to be on one file system.
func SameFileSystem(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}

// Usage adds up the sizes of the files below dir, in bytes. It follows no link, and skips what it cannot read.
func Usage(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

// CheckSpace fails only if the disk that holds path is known to be full. The message does not vary with the free space.
func CheckSpace(path string) error {
	if free, err := Free(path); err == nil && free < minFreeBytes {
		return fmt.Errorf("the disk that holds %s is full; free %d MiB or more there, and all goes on by itself", path, restoreAt>>20)
	}
	return nil
}

// EnsureReserve reserves some space in a file in dir, and releases it when almost no other space is left. The service
// can then still record that the disk is full, and delete a cluster.
func EnsureReserve(dir string) error {
	path := dir + "/reserve"
	free, err := Free(dir)
	switch {
	case err != nil:
		return err
	case free < releaseAt:
		return os.RemoveAll(path)
	case free < restoreAt:
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.Size() == reserveSize {
		return nil
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = unix.Fallocate(int(f.Fd()), 0, 0, reserveSize); errors.Is(err, unix.EOPNOTSUPP) {
		err = f.Truncate(reserveSize) // Such a file system cannot reserve space.
	}
	return errors.Join(err, f.Close())
}
