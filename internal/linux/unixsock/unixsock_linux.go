// Package unixsock listens on and dials Unix sockets whose paths may exceed the kernel's limit of 108 bytes.
package unixsock

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Listen replaces whatever socket is at path. Closing the listener leaves the file, so that it never removes a successor's socket.
func Listen(network, path string) (*net.UnixListener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	dir, err := os.OpenFile(filepath.Dir(path), unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	l, err := net.ListenUnix(network, &net.UnixAddr{Name: filepath.Join(byDescriptor(dir), filepath.Base(path))})
	if err != nil {
		return nil, fmt.Errorf("listen on %s: %w", path, err)
	}
	l.SetUnlinkOnClose(false)
	return l, nil
}

// Dial connects to the socket at path. It follows no link there: the directory may be a less trusted user's.
func Dial(network, path string) (*net.UnixConn, error) {
	f, err := os.OpenFile(path, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	c, err := net.DialUnix(network, nil, &net.UnixAddr{Name: byDescriptor(f)})
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", path, err)
	}
	return c, nil
}

func byDescriptor(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }
