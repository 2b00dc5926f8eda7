package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// resumeArg marks the second start of a Machine's init.
const resumeArg = "resume"

// setUp prepares the init's new namespaces. The working directory is the sandbox's directory before the call, and / after it.
func setUp(st sandboxState, resumed bool) error {
	kind := st.Spec.Kind
	if kind.hasRoot() && os.Getpid() != 1 {
		return errors.New("the init is not in namespaces of its own")
	}
	if kind == Machine && !resumed {
		return enterCgroupNamespace()
	}
	if err := resetInheritedState(); err != nil {
		return err
	}
	if kind != Host {
		if err := loopbackUp(); err != nil {
			return fmt.Errorf("bring loopback up: %w", err)
		}
	}
	if !kind.hasRoot() {
		return os.Chdir("/")
	}
	if err := unix.Sethostname([]byte(st.Spec.Hostname)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	// From here on, no mount reaches the host.
	if err := setPropagation(unix.MS_SLAVE); err != nil {
		return err
	}
	if kind == Plane {
		return buildPlane(st.Spec)
	}
	return buildMachine(st.Spec, st.Cgroup)
}

// enterCgroupNamespace must run in the init and not in the starter, because the namespace's root is the caller's current
// cgroup. unshare changes only one thread, so that thread re-executes the binary.
func enterCgroupNamespace() error {
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("create a cgroup namespace: %w", err)
	}
	// Use the binary's path, since /proc/self/exe would rename the process to "exe".
	return fmt.Errorf("start the init again: %w", syscall.Exec(os.Args[0], append(os.Args, resumeArg), os.Environ()))
}

// resetInheritedState drops what the init inherited through the starter, such as the descriptor of a locked file.
func resetInheritedState() error {
	unix.Umask(0o022)
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		// Go marks all of its own descriptors close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > dirFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	unix.CloseOnExec(dirFD)
	// Without this, Go restores a login shell's low limit for child processes.
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	files.Cur = min(files.Max, 1<<20)
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &files)
}

func loopbackUp() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}
