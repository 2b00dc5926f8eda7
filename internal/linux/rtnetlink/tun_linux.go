package rtnetlink

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// TunPath is the device behind TUN and TAP links.
const TunPath = "/dev/net/tun"

// OpenTun attaches to a link of the kind IFF_TUN or IFF_TAP, and creates it if needed. The link persists when the file is closed.
func OpenTun(name string, kind uint16) (*os.File, error) {
	fd, err := unix.Open(TunPath, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w; load the tun module, or let this container use the device", TunPath, err)
	}
	request, err := unix.NewIfreq(name)
	if err == nil {
		request.SetUint16(kind | unix.IFF_NO_PI)
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}
	if err == nil {
		err = unix.IoctlSetInt(fd, unix.TUNSETPERSIST, 1)
	}
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("attach to %s: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
