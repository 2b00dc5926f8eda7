// Package disk erases directories despite mounts and immutable files, and detects when a disk is full.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Erase deletes a directory or file. It unmounts first, and so never deletes through a mount.
func Erase(path string) error {
	if err := unmount(path, true); err != nil {
		return err
	}
	return removeAll(path)
}

// Empty is Erase for a directory's content. The directory itself stays, and so does a mount on it.
func Empty(dir string) error {
	if err := unmount(dir, false); err != nil {
		return err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, removeAll(filepath.Join(dir, entry.Name())))
	}
	return err
}

// Mounts lists the mount points below dir and, with includeSelf, on dir itself. Parents come first.
func Mounts(dir string, includeSelf bool) (points []string, err error) {
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMounts(nil)
	for _, m := range mounts {
		if strings.HasPrefix(m.Mountpoint, dir+"/") || includeSelf && m.Mountpoint == dir {
			points = append(points, m.Mountpoint)
		}
	}
	return points, err
}

func unmount(dir string, includeSelf bool) error {
	// Each round uncovers the mounts that were stacked below, and shows whether the previous round worked.
	for round := 0; ; round++ {
		points, err := Mounts(dir, includeSelf)
		if err != nil || len(points) == 0 {
			return err
		}
		if round == 16 {
			return fmt.Errorf("cannot unmount %s; unmount it by hand", points[0])
		}
		// A copy of a shared tree would propagate each unmount to the original.
		for _, point := range points {
			_ = unix.Mount("", point, "", unix.MS_REC|unix.MS_SLAVE, "")
		}
		for _, point := range slices.Backward(points) {
			_ = unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
		}
	}
}

// removeAll also removes files that a privileged pod has made immutable.
func removeAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, unix.EPERM) {
		return err
	}
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.IsDir() || entry.Type().IsRegular()) {
			clearImmutable(name)
		}
		return nil // The second RemoveAll reports any failure.
	})
	return os.RemoveAll(path)
}

func clearImmutable(path string) {
	const immutable, appendOnly = 0x10, 0x20 // FS_IMMUTABLE_FL and FS_APPEND_FL
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	if flags, err := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS); err == nil && flags&(immutable|appendOnly) != 0 {
		_ = unix.IoctlSetPointerInt(fd, unix.FS_IOC_SETFLAGS, int(flags&^(immutable|appendOnly)))
	}
}
