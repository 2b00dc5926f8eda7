package sandbox

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

func buildPlane(s shape) error {
	mounts, err := cloneTrees(s.Mounts, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return err
	}
	publicCAs := readHostEtc()[caBundle] // An API server trusts them for a webhook that has no caBundle.
	return inTurn(
		func() error { return mountNew("tmpfs", rootDir, unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=16m") },
		func() error { return enterRoot(rootDir) },
		makeBasicDev,
		func() error { return mountNew("tmpfs", "/tmp", inert, "mode=1777,size=64m,nr_inodes=16k") },
		func() error { return atomicfile.WriteDerived("/etc/hosts", hostsFile(s.Hostname), 0o644) },
		func() error { return atomicfile.WriteDerived(caBundle, publicCAs, 0o644) },
		func() error { return attach(mounts) },
		func() error { return mountNew("proc", "/proc", inert, "hidepid=2") },
		func() error { return setAttributes("/", unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}) },
	)
}

// confineTo makes programs run as a user that has no privileges and can gain none.
// The init stays root, so that they cannot touch it, its record or their logs.
func confineTo(user uint32) func(*syscall.SysProcAttr) error {
	return func(attr *syscall.SysProcAttr) error {
		attr.Credential = &syscall.Credential{Uid: user, Gid: user}
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return fmt.Errorf("forbid new privileges: %w", err)
		}
		// The change of user clears the capabilities in force; this clears those that could come back.
		for capability := uintptr(0); ; capability++ {
			err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
			if errors.Is(err, unix.EINVAL) {
				return nil // Past the last one.
			}
			if err != nil {
				return fmt.Errorf("drop capabilities: %w", err)
			}
		}
	}
}
