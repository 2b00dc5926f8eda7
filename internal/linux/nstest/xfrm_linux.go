package nstest

import (
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// WithoutXFRM calls f on a thread whose XFRM sockets fail as on a kernel without the module xfrm_user.
func WithoutXFRM(t testing.TB, f func() error) error {
	t.Helper()
	// The offsets are those of struct seccomp_data on a little-endian machine.
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	skipUnless := func(value uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jf: skip}
	}
	filter := []unix.SockFilter{
		load(0), skipUnless(unix.SYS_SOCKET, 5),
		load(16), skipUnless(unix.AF_NETLINK, 3),
		load(32), skipUnless(unix.NETLINK_XFRM, 1),
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPROTONOSUPPORT)},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	var errno unix.Errno
	done := make(chan error)
	go func() {
		runtime.LockOSThread() // The thread ends with the goroutine, and the filter with it.
		if _, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
			close(done)
			return
		}
		done <- f()
	}()
	err := <-done
	if errno != 0 {
		t.Fatal("install a seccomp filter:", errno)
	}
	return err
}
