package sandbox

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// device is a character device; the kernel fixes these numbers.
type device struct {
	path         string
	major, minor uint32
	mode         os.FileMode
}

var basicDevices = []device{
	{"/dev/null", 1, 3, 0o666},
	{"/dev/zero", 1, 5, 0o666},
	{"/dev/full", 1, 7, 0o666},
	{"/dev/random", 1, 8, 0o666},
	{"/dev/urandom", 1, 9, 0o666},
}

var machineDevices = []device{
	{"/dev/kmsg", 1, 11, 0o644},
	{"/dev/tty", 5, 0, 0o666},
	{"/dev/net/tun", 10, 200, 0o666},
	{"/dev/fuse", 10, 229, 0o666},
}

func makeBasicDev() error {
	if err := mountNew("tmpfs", "/dev", unix.MS_NOSUID, "mode=755,size=16m"); err != nil {
		return err
	}
	if err := makeDevices(basicDevices); err != nil {
		return err
	}
	return makeLinks(map[string]string{
		"/dev/fd": "/proc/self/fd", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2",
	})
}

func makeMachineDev() error {
	return runSteps(
		makeBasicDev,
		func() error { return makeDevices(machineDevices) },
		func() error { return makeLinks(map[string]string{"/dev/ptmx": "pts/ptmx"}) },
		func() error {
			return mountNew("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620,gid=5")
		},
		func() error { return mountNew("tmpfs", "/dev/shm", unix.MS_NOSUID|unix.MS_NODEV, "mode=1777") },
		func() error { return mountNew("mqueue", "/dev/mqueue", restrictedFlags, "") },
	)
}

func makeDevices(devices []device) error {
	for _, d := range devices {
		if err := os.MkdirAll(filepath.Dir(d.path), 0o755); err != nil {
			return err
		}
		if err := unix.Mknod(d.path, unix.S_IFCHR, int(unix.Mkdev(d.major, d.minor))); err != nil {
			return fmt.Errorf("create %s: %w", d.path, err)
		}
		if err := os.Chmod(d.path, d.mode); err != nil {
			return err
		}
	}
	return nil
}

// makeLinks creates symbolic links, given as path and target, and skips paths that exist.
func makeLinks(links map[string]string) error {
	for path, content := range links {
		if err := os.Symlink(content, path); err != nil && !os.IsExist(err) {
			return err
		}
	}
	return nil
}
