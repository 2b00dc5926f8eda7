package preflight

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// home describes the file system that holds, or will hold, the home.
type home struct {
	err                        error // set if it cannot be examined
	free                       int64
	readOnly, noExec, inMemory bool
	overlayErr                 error
}

func probeHome(path string, forContainers bool) home {
	dir, err := nearestDir(path)
	if err != nil {
		return home{err: err}
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return home{err: err}
	}
	h := home{
		free:     int64(stat.Bavail) * stat.Frsize,
		readOnly: stat.Flags&unix.ST_RDONLY != 0,
		noExec:   stat.Flags&unix.ST_NOEXEC != 0,
		inMemory: stat.Type == unix.TMPFS_MAGIC,
	}
	// On ext4 and Btrfs, overlayfs always works. A trial there would only wait for the disk.
	if forContainers && !h.readOnly && stat.Type != unix.EXT4_SUPER_MAGIC && stat.Type != unix.BTRFS_SUPER_MAGIC {
		h.overlayErr = tryOverlay(dir)
	}
	return h
}

func nearestDir(path string) (string, error) {
	for {
		info, err := os.Stat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path:
			path = filepath.Dir(path)
		case err != nil:
			return "", err
		case !info.IsDir():
			return "", fmt.Errorf("%s is not a directory", path)
		default:
			return path, nil
		}
	}
}

// tryOverlay creates an overlay in dir without mounting it anywhere.
func tryOverlay(dir string) error {
	scratch, err := os.MkdirTemp(dir, ".wetdock-check-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	handle, err := os.Open(scratch)
	if err != nil {
		return err
	}
	defer handle.Close()
	return withOverlay(func(fd int) error {
		for _, option := range []string{"lowerdir", "upperdir", "workdir"} {
			// The path goes through the descriptor, since commas and colons in a path are special to overlayfs.
			path := fmt.Sprintf("/proc/self/fd/%d/%s", handle.Fd(), option)
			if err := os.Mkdir(path, 0o700); err != nil {
				return err
			}
			if err := unix.FsconfigSetString(fd, option, path); err != nil {
				return err
			}
		}
		// Without this flag, releasing the overlay would sync the whole underlying file system.
		if err := unix.FsconfigSetFlag(fd, "volatile"); err != nil {
			return err
		}
		return unix.FsconfigCreate(fd)
	})
}

func withOverlay(configure func(fd int) error) error {
	fd, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if configure == nil {
		return nil
	}
	return configure(fd)
}
