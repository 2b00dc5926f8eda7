//go:build linux

package tunnel

import (
	"net"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// pastDeadline, as a deadline, interrupts whoever waits for a socket.
var pastDeadline = time.Unix(1, 0)

// rawOf gives access to the socket behind c, or nil if c is not just a socket.
func rawOf(c net.Conn) syscall.RawConn {
	if s, ok := c.(syscall.Conn); ok {
		if raw, err := s.SyscallConn(); err == nil {
			return raw
		}
	}
	return nil
}

// These calls never block, so they bypass the Go scheduler. If it knew of them, it would hand the CPU to another thread
// during each large copy, which costs more than the copy.

// receive reads what the socket holds. It returns 0 and nil at the end of the input, and EAGAIN unwrapped.
func receive(fd uintptr, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), unix.MSG_DONTWAIT, 0, 0)
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN:
		return 0, errWouldBlock
	default:
		return 0, os.NewSyscallError("read", errno)
	}
}

var errWouldBlock error = unix.EAGAIN

// transmit writes as much as the socket has room for. After a short write, the socket signals when it has more.
func transmit(fd uintptr, p []byte) (int, error) {
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, fd, uintptr(unsafe.Pointer(&p[0])),
		uintptr(len(p)), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN:
		return 0, nil
	default:
		return 0, os.NewSyscallError("write", errno)
	}
}

// hasEvents reports whether the socket has one of the events now. A hang-up or an error always counts.
func hasEvents(fd uintptr, events int16) bool {
	p := unix.PollFd{Fd: int32(fd), Events: events}
	var now unix.Timespec
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&p)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
	return errno == 0 && n > 0
}

// hungUp reports whether nothing more can pass in either direction.
func hungUp(fd uintptr) bool { return hasEvents(fd, 0) }

// abort closes c so that its peer does not mistake a broken connection for the end of the data.
func abort(c net.Conn) {
	switch c := c.(type) {
	case *Stream:
		c.Refuse("the connection was cut")
	case interface{ SetLinger(int) error }:
		_ = c.SetLinger(0)
	}
	c.Close()
}
