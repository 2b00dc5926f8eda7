package cgroup

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	mountPoint = "/sys/fs/cgroup"
	mountFlags = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
)

// Mount mounts the group on /sys/fs/cgroup as if it were a host's root cgroup, so that a kubelet can create its own
// groups below. The caller must be the group's only process, in new mount and cgroup namespaces.
func (g Group) Mount() error {
	if g.unified() {
		if err := mount("cgroup2", mountPoint, ""); err != nil {
			return err
		}
		// Only a cgroup without processes can delegate controllers.
		if err := (Dir{Path: filepath.Join(mountPoint, "init")}).join(os.Getpid()); err != nil {
			return err
		}
		return enableControllers(mountPoint)
	}
	if err := mount("tmpfs", mountPoint, "mode=755,size=64k"); err != nil {
		return err
	}
	for _, d := range g.Dirs {
		if err := d.mountHierarchy(); err != nil {
			return err
		}
	}
	return nil
}

func (d Dir) mountHierarchy() error {
	name := cmp.Or(strings.ReplaceAll(d.Controllers, "name=", ""), "unified")
	target := filepath.Join(mountPoint, name)
	if err := os.Mkdir(target, 0o755); err != nil {
		return err
	}
	if d.Controllers == "" {
		return mount("cgroup2", target, "")
	}
	if strings.Contains(name, ",") {
		for c := range strings.SplitSeq(name, ",") {
			if err := os.Symlink(name, filepath.Join(mountPoint, c)); err != nil {
				return err
			}
		}
	}
	return mount("cgroup", target, d.Controllers)
}

func mount(kind, target, options string) error {
	if err := unix.Mount(kind, target, kind, mountFlags, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", kind, target, err)
	}
	return nil
}
