package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A root is built in two steps. First, what it needs from the host is cloned into detached mounts. Everything else
// happens after enterRoot and before /proc is mounted, when no link can lead outside.

const restrictedFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC

// detachedMount is a mount tree that is not attached yet.
type detachedMount struct {
	fd     int
	target string
}

// cloneMounts clones the mounts' sources, with everything that is mounted below them.
func cloneMounts(mounts []Mount, attributes uint64) ([]detachedMount, error) {
	var trees []detachedMount
	for _, m := range mounts {
		attr := unix.MountAttr{Attr_set: attributes}
		if m.ReadOnly {
			// A mount that the host adds later would arrive writable.
			attr.Attr_set, attr.Propagation = attributes|unix.MOUNT_ATTR_RDONLY, unix.MS_PRIVATE
		}
		fd, err := unix.OpenTree(unix.AT_FDCWD, m.Source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err == nil {
			err = unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr)
		}
		if err != nil {
			return nil, fmt.Errorf("mount %s: %w", m.Source, explainOldKernel(err))
		}
		trees = append(trees, detachedMount{fd, m.Target})
	}
	return trees, nil
}

func explainOldKernel(err error) error {
	if errors.Is(err, unix.ENOSYS) {
		return fmt.Errorf("%w; wetdock needs Linux 5.13 or later", err)
	}
	return err
}

func attach(trees []detachedMount) error {
	for _, t := range trees {
		err := t.makeTarget()
		if err == nil {
			err = unix.MoveMount(t.fd, "", unix.AT_FDCWD, t.target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
		}
		if err != nil {
			return fmt.Errorf("mount on %s: %w", t.target, err)
		}
		_ = unix.Close(t.fd)
	}
	return nil
}

func (t detachedMount) makeTarget() error {
	var source unix.Stat_t
	if err := unix.Fstat(t.fd, &source); err != nil {
		return err
	}
	if source.Mode&unix.S_IFMT == unix.S_IFDIR {
		return os.MkdirAll(t.target, 0o755)
	}
	if info, err := os.Stat(t.target); err == nil {
		if info.IsDir() {
			return errors.New("the source is a file, but the target is a directory")
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(t.target), 0o755); err != nil {
		return err
	}
	return os.WriteFile(t.target, nil, 0o644)
}

// enterRoot makes the mount at dir the root, and detaches the host's root.
func enterRoot(dir string) error {
	if err := os.Chdir(dir); err != nil {
		return err
	}
	// The old root ends up on top of the new one, from where it can be detached.
	if err := unix.PivotRoot(".", "."); err != nil {
		return fmt.Errorf("change the root: %w", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return fmt.Errorf("detach the host's root: %w", err)
	}
	return os.Chdir("/")
}

// mountNew mounts a new file system of that kind.
func mountNew(kind, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(kind, target, kind, flags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", kind, target, err)
	}
	return nil
}

func bind(source, target string) error {
	if err := unix.Mount(source, target, "", unix.MS_BIND, ""); err != nil {
		return fmt.Errorf("mount %s on %s: %w", source, target, err)
	}
	return nil
}

func setAttributes(target string, attr unix.MountAttr) error {
	if err := unix.MountSetattr(unix.AT_FDCWD, target, 0, &attr); err != nil {
		return fmt.Errorf("set the mount options of %s: %w", target, explainOldKernel(err))
	}
	return nil
}

func setPropagation(how uintptr) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|how, ""); err != nil {
		return fmt.Errorf("set the propagation of mounts: %w", err)
	}
	return nil
}

// runSteps runs steps in order until one fails.
func runSteps(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}
