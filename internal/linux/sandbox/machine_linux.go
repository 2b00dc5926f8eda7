package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
)

// programDirs are the folders of the host that a machine sees. Its changes to them stay in its root.
var programDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc/alternatives"}

// kubeletSysctls are the settings of the whole host that a kubelet overwrites unless it finds these values.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

func buildMachine(s shape, group cgroup.Group) error {
	wanted := s.Mounts
	// Mounted by itself because it may be a mount on the host, which an overlay would not show.
	if _, err := os.Stat("/lib/modules"); err == nil {
		wanted = append([]Mount{{Source: "/lib/modules", Target: "/lib/modules", ReadOnly: true}}, wanted...)
	}
	mounts, err := cloneTrees(wanted, 0)
	if err != nil {
		return err
	}
	overlays, links, err := borrowPrograms()
	if err != nil {
		return err
	}
	borrowed, kernel := readHostEtc(), hostKernelMounts()
	return inTurn(
		func() error { return bind(rootDir, rootDir) },
		func() error {
			// Containers live here, so the options of the host's mount must not bind them.
			return setAttributes(rootDir, unix.MountAttr{
				Attr_clr:    unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC,
				Propagation: unix.MS_PRIVATE,
			})
		},
		func() error { return enterRoot(rootDir) },
		func() error { return attach(overlays) },
		func() error { return makeLinks(links) },
		func() error { return furnish(s.Hostname, borrowed) },
		makeMachineDev,
		func() error { return mountNew("tmpfs", "/run", unix.MS_NOSUID|unix.MS_NODEV, "mode=755") },
		func() error { return os.Mkdir("/run/lock", 0o755) },
		func() error { return attach(mounts) },
		func() error { return mountNew("proc", "/proc", inert, "") },
		func() error { return mountNew("sysfs", "/sys", inert, "") },
		func() error { return mountKernel(kernel) },
		shieldSysctls,
		// The kernel lets a pod's user namespace mount proc only while one without covered files is mounted.
		func() error { return mountNew("proc", "/run/sandbox/proc", inert, "") },
		group.Mount,
		func() error { return propagate(unix.MS_SHARED) },
	)
}

// kernelMounts are what AppArmor and eBPF agents need, by path. The BPF file system is the machine's own.
var kernelMounts = map[string]string{
	"/sys/kernel/security": "securityfs", "/sys/kernel/tracing": "tracefs", "/sys/kernel/debug": "debugfs", "/sys/fs/bpf": "bpf",
}

// hostKernelMounts leaves out those that the host does without.
func hostKernelMounts() map[string]string {
	mounts := maps.Clone(kernelMounts)
	maps.DeleteFunc(mounts, func(path, _ string) bool {
		mounted, _ := mountinfo.Mounted(path)
		return !mounted
	})
	return mounts
}

func mountKernel(mounts map[string]string) error {
	for path, kind := range mounts {
		// A security module, or the container that wetdock runs in, may forbid it. A node works without.
		if err := mountNew(kind, path, inert, ""); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

// borrowPrograms prepares an overlay for each of programDirs, or a link where the host has one.
func borrowPrograms() (overlays []tree, links map[string]string, _ error) {
	if err := os.MkdirAll(rootDir, 0o755); err != nil {
		return nil, nil, err
	}
	root, err := os.OpenRoot(rootDir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	links = map[string]string{}
	for _, dir := range programDirs {
		if content, err := os.Readlink(dir); err == nil {
			links[dir] = content
			continue
		} else if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// This fails if the machine has left a link there that leads out of its root.
		if err := root.MkdirAll(dir[1:], 0o755); err != nil {
			return nil, nil, fmt.Errorf("the machine's %s: %w", dir, err)
		}
		fd, err := overlay(dir, filepath.Join(rootDir, dir), filepath.Join("overlay", filepath.Base(dir)))
		if err != nil {
			return nil, nil, fmt.Errorf("overlay %s: %w; wetdock's home must be outside it, on a local file system such as ext4 or xfs, "+
				"and the overlay module must be available", dir, err)
		}
		overlays = append(overlays, tree{fd, dir})
	}
	return overlays, links, nil
}

// overlay takes relative paths, since the sandbox's own may be too long for a mount option, or hold a comma.
func overlay(lower, upper, work string) (int, error) {
	// A volatile overlay does not flush the host's whole disk when it ends, but needs a fresh work folder.
	if err := errors.Join(os.RemoveAll(work), os.MkdirAll(work, 0o700)); err != nil {
		return 0, err
	}
	config, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(config)
	// Without an index, the upper folder stays valid when the host's programs are upgraded.
	for _, o := range [][2]string{{"source", "overlay"}, {"lowerdir", lower}, {"upperdir", upper}, {"workdir", work}, {"index", "off"}} {
		if err := unix.FsconfigSetString(config, o[0], o[1]); err != nil {
			return 0, err
		}
	}
	if err := unix.FsconfigSetFlag(config, "volatile"); err != nil {
		return 0, err
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return 0, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
}

// shieldSysctls covers each of kubeletSysctls with a plain file.
func shieldSysctls() error {
	for name, value := range kubeletSysctls {
		cover := filepath.Join("/run/sandbox/sysctl", name)
		if err := atomicfile.WriteDerived(cover, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := bind(cover, filepath.Join("/proc/sys", name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
