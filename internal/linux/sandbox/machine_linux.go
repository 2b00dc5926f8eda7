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

// binaryDirs are the directories of the host that a machine sees. The machine's changes to them stay in its own root.
var binaryDirs = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc/alternatives"}

// kubeletSysctls are the host-wide sysctls that a kubelet overwrites unless it finds these values.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

func buildMachine(s staticSpec, group cgroup.Group) error {
	wanted := s.Mounts
	// /lib/modules is mounted separately because it may be a mount on the host, which an overlay would not show.
	if _, err := os.Stat("/lib/modules"); err == nil {
		wanted = append([]Mount{{Source: "/lib/modules", Target: "/lib/modules", ReadOnly: true}}, wanted...)
	}
	mounts, err := cloneMounts(wanted, 0)
	if err != nil {
		return err
	}
	overlays, links, err := overlayHostBinaries()
	if err != nil {
		return err
	}
	etcFiles, kernel := readHostEtc(), hostKernelMounts()
	return runSteps(
		func() error { return bind(rootDir, rootDir) },
		func() error {
			// Containers live here, so they must not inherit the restrictions of the host's mount.
			return setAttributes(rootDir, unix.MountAttr{
				Attr_clr:    unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV | unix.MOUNT_ATTR_NOEXEC,
				Propagation: unix.MS_PRIVATE,
			})
		},
		func() error { return enterRoot(rootDir) },
		func() error { return attach(overlays) },
		func() error { return makeLinks(links) },
		func() error { return setUpRoot(s.Hostname, etcFiles) },
		makeMachineDev,
		func() error { return mountNew("tmpfs", "/run", unix.MS_NOSUID|unix.MS_NODEV, "mode=755") },
		func() error { return os.Mkdir("/run/lock", 0o755) },
		func() error { return attach(mounts) },
		func() error { return mountNew("proc", "/proc", restrictedFlags, "") },
		func() error { return mountNew("sysfs", "/sys", restrictedFlags, "") },
		func() error { return mountKernel(kernel) },
		maskSysctls,
		// The kernel lets a pod's user namespace mount proc only while a proc without masked files is mounted.
		func() error { return mountNew("proc", "/run/sandbox/proc", restrictedFlags, "") },
		group.Mount,
		func() error { return setPropagation(unix.MS_SHARED) },
	)
}

// kernelMounts are what AppArmor and eBPF agents need, by path. The BPF file system is the machine's own.
var kernelMounts = map[string]string{
	"/sys/kernel/security": "securityfs", "/sys/kernel/tracing": "tracefs", "/sys/kernel/debug": "debugfs", "/sys/fs/bpf": "bpf",
}

// hostKernelMounts returns those of kernelMounts that the host has mounted.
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
		// A security module, or the container that wetdock runs in, may forbid the mount. A node works without it.
		if err := mountNew(kind, path, restrictedFlags, ""); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return nil
}

// overlayHostBinaries prepares an overlay for each of binaryDirs, or a link where the host has a link.
func overlayHostBinaries() (overlays []detachedMount, links map[string]string, _ error) {
	if err := os.MkdirAll(rootDir, 0o755); err != nil {
		return nil, nil, err
	}
	root, err := os.OpenRoot(rootDir)
	if err != nil {
		return nil, nil, err
	}
	defer root.Close()
	links = map[string]string{}
	for _, dir := range binaryDirs {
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
		overlays = append(overlays, detachedMount{fd, dir})
	}
	return overlays, links, nil
}

// overlay takes relative paths, since the sandbox's absolute path may be too long for a mount option, or contain a comma.
func overlay(lower, upper, work string) (int, error) {
	// A volatile overlay does not sync the host's whole disk when it is unmounted, but needs a fresh work directory.
	if err := errors.Join(os.RemoveAll(work), os.MkdirAll(work, 0o700)); err != nil {
		return 0, err
	}
	config, err := unix.Fsopen("overlay", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, err
	}
	defer unix.Close(config)
	// Without an index, the upper directory stays valid when the host's binaries are upgraded.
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

// maskSysctls mounts a plain file over each of kubeletSysctls.
func maskSysctls() error {
	for name, value := range kubeletSysctls {
		mask := filepath.Join("/run/sandbox/sysctl", name)
		if err := atomicfile.WriteDerived(mask, []byte(value+"\n"), 0o644); err != nil {
			return err
		}
		if err := bind(mask, filepath.Join("/proc/sys", name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
