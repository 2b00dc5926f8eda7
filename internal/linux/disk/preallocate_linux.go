package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Preallocate allocates blocks for a file's holes, and for ahead bytes past its end, without changing its size or
// content. Unlike free space, these blocks cannot be taken by another program. A missing file is not an error. name must
// not lead out of dir, which may belong to an untrusted user.
func Preallocate(dir, name string, ahead int64) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return ignoreMissing(err)
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return ignoreMissing(err)
	}
	want := info.Size() + ahead
	if !info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Blocks*512 >= want {
		return nil
	}
	f, err := root.OpenFile(name, os.O_WRONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ignoreMissing(err)
	}
	defer f.Close()
	if err := unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, 0, want); err != nil && !errors.Is(err, unix.EOPNOTSUPP) {
		return &fs.PathError{Op: "fallocate", Path: filepath.Join(dir, name), Err: err}
	}
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
