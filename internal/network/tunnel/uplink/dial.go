//go:build linux

package uplink

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	dialTimeout = 10 * time.Second
	keepAlive   = 15 // seconds, as in package net
)

// dial checks each address just before it connects, so that no answer of a resolver gets around the policy.
func (p Policy) dial(ctx context.Context, hostPort string) (net.Conn, error) {
	if to, err := netip.ParseAddrPort(hostPort); err == nil && to.Addr().Is4() {
		if err := p.check(to.Addr()); err != nil {
			return nil, err
		}
		return dialIPv4(ctx, to)
	}
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return errors.New("it names no host")
		}
		return p.check(to.Addr())
	}}
	return dialer.DialContext(ctx, "tcp", hostPort)
}

// dialIPv4 is for the usual target, on this very machine, which has answered by the time connect returns.
// Package net would still set timers and wait for the poller, on a stack twice as large that the stream then keeps.
func dialIPv4(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	for _, option := range [...][3]int{
		{unix.IPPROTO_TCP, unix.TCP_NODELAY, 1}, {unix.SOL_SOCKET, unix.SO_KEEPALIVE, 1},
		{unix.IPPROTO_TCP, unix.TCP_KEEPIDLE, keepAlive}, {unix.IPPROTO_TCP, unix.TCP_KEEPINTVL, keepAlive},
	} {
		_ = unix.SetsockoptInt(fd, option[0], option[1], option[2]) // Every TCP socket has these.
	}
	address := &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	settled := func(fd uintptr) bool { // Calling connect again returns the result of the first call.
		err = unix.Connect(int(fd), address)
		return !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EALREADY)
	}
	done := settled(uintptr(fd))
	done = done || settled(uintptr(fd))
	s := socket{os.NewFile(uintptr(fd), "tcp"), to}
	if !done {
		if interrupted := s.await(ctx, settled); interrupted != nil {
			err = interrupted
		}
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// socket is a TCP connection with what tunnel.Join needs.
type socket struct {
	*os.File
	remote netip.AddrPort
}

func (s socket) await(ctx context.Context, settled func(fd uintptr) bool) error {
	raw, err := s.SyscallConn()
	if err != nil {
		return err
	}
	_ = s.SetWriteDeadline(time.Now().Add(dialTimeout))
	defer context.AfterFunc(ctx, func() { s.Close() })()
	if err := raw.Write(settled); err != nil {
		return err
	}
	return s.SetWriteDeadline(time.Time{})
}

func (s socket) SetLinger(seconds int) error {
	raw, err := s.SyscallConn()
	if err != nil {
		return err
	}
	errControl := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptLinger(int(fd), unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1, Linger: int32(seconds)})
	})
	return errors.Join(errControl, err)
}

func (socket) LocalAddr() net.Addr    { return &net.TCPAddr{} }
func (s socket) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(s.remote) }

// cause strips from a dial's error what only repeats the target.
func cause(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within %v", dialTimeout)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err
	}
	return err
}
