package sandbox

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

func buildPlane(s staticSpec) error {
	mounts, err := cloneMounts(s.Mounts, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return err
	}
	publicCAs := readHostEtc()[caBundle] // An API server trusts them for a webhook that has no caBundle.
	return runSteps(
		func() error { return mountNew("tmpfs", rootDir, unix.MS_NOSUID|unix.MS_NODEV, "mode=755,size=16m") },
		func() error { return enterRoot(rootDir) },
		makeBasicDev,
		func() error { return mountNew("tmpfs", "/tmp", restrictedFlags, "mode=1777,size=64m,nr_inodes=16k") },
		func() error { return atomicfile.WriteDerived("/etc/hosts", hostsFile(s.Hostname), 0o644) },
		func() error { return atomicfile.WriteDerived(caBundle, publicCAs, 0o644) },
		func() error { return attach(mounts) },
		func() error { return mountNew("proc", "/proc", restrictedFlags, "hidepid=2") },
		func() error { return setAttributes("/", unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}) },
	)
}

// confineTo makes programs run as a user that has no privileges and can gain none. The init stays root, so that the
// programs cannot touch the init, its state file or their logs.
func confineTo(user uint32) func(*syscall.SysProcAttr) error {
	return func(attr *syscall.SysProcAttr) error {
		attr.Credential = &syscall.Credential{Uid: user, Gid: user}
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return fmt.Errorf("forbid new privileges: %w", err)
		}
		// The change of user clears the effective capabilities. This clears the bounding set, from which they could be regained.
		for capability := uintptr(0); ; capability++ {
			err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
			if errors.Is(err, unix.EINVAL) {
				return nil // This is past the last capability.
			}
			if err != nil {
				return fmt.Errorf("drop capabilities: %w", err)
			}
		}
	}
}
