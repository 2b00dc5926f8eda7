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

// setUp furnishes the init's new namespaces. It starts in the sandbox's folder and ends in /.
func setUp(rec record, resumed bool) error {
	kind := rec.Shape.Kind
	if kind.hasRoot() && os.Getpid() != 1 {
		return errors.New("the init is not in namespaces of its own")
	}
	if kind == Machine && !resumed {
		return enterCgroupNamespace()
	}
	if err := shedInheritance(); err != nil {
		return err
	}
	if kind != Host {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("bring loopback up: %w", err)
		}
	}
	if !kind.hasRoot() {
		return os.Chdir("/")
	}
	if err := unix.Sethostname([]byte(rec.Shape.Hostname)); err != nil {
		return fmt.Errorf("set the host name: %w", err)
	}
	// From here on, no mount reaches the host.
	if err := propagate(unix.MS_SLAVE); err != nil {
		return err
	}
	if kind == Plane {
		return buildPlane(rec.Shape)
	}
	return buildMachine(rec.Shape, rec.Cgroup)
}

// enterCgroupNamespace cannot be done by the starter, as the namespace's top is the cgroup of the moment.
// unshare changes one thread only, so that thread starts the program afresh.
func enterCgroupNamespace() error {
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return fmt.Errorf("make a cgroup namespace: %w", err)
	}
	// By its path rather than /proc/self/exe, which would rename the process to "exe".
	return fmt.Errorf("start the init again: %w", syscall.Exec(os.Args[0], append(os.Args, resumeArg), os.Environ()))
}

// shedInheritance drops what came from whoever started the starter, such as a locked file.
func shedInheritance() error {
	unix.Umask(0o022)
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		// Go marks all of its own close-on-exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); fd > dirFD && err == nil && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	unix.CloseOnExec(dirFD)
	// Without this, Go gives children the low limit of a login shell back.
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return err
	}
	files.Cur = min(files.Max, 1<<20)
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &files)
}

func raiseLoopback() error {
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
