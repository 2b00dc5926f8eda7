package podnet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const tunPath = "/dev/net/tun"

// Deliver takes a packet from the relay. It does not block or keep the packet.
func (n *Network) Deliver(packet []byte) {
	switch {
	case !isIPv4(packet):
	case isProbe(packet):
		select {
		case n.relayed <- slices.Clone(packet[:min(len(packet), smallProbe)]):
		default:
		}
	default:
		if device := n.device.Load(); device != nil {
			_, _ = device.Write(packet) // Any network may lose a packet.
		}
	}
}

// pump sends what is routed to the relay link, and attaches to that link again if it is deleted.
func (n *Network) pump(ctx context.Context) {
	for ok := true; ok; ok = sleep(ctx, repairEvery/2) {
		device, err := openRelayLink()
		if err == nil {
			err = n.pumpFrom(ctx, device)
		}
		if ctx.Err() == nil {
			slog.Warn("lost the relay link", "err", err)
		}
	}
}

func (n *Network) pumpFrom(ctx context.Context, device *os.File) error {
	defer device.Close()
	n.device.Store(device)
	defer n.device.Store(nil)
	defer context.AfterFunc(ctx, func() { _ = device.SetReadDeadline(time.Now()) })()
	buf := make([]byte, MTU)
	for {
		size, err := device.Read(buf)
		if err != nil {
			return err
		}
		if packet := buf[:size]; isIPv4(packet) && !isProbe(packet) {
			n.options.Send(packet)
		}
	}
}

func createRelayLink() error {
	device, err := openRelayLink()
	if errors.Is(err, unix.EBUSY) {
		return nil // The pump was quicker.
	}
	if err != nil {
		return err
	}
	return device.Close()
}

// openRelayLink attaches to the link, and makes it if need be. The link stays when the file is closed.
func openRelayLink() (*os.File, error) {
	fd, err := unix.Open(tunPath, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w; load the tun module, or let this container use the device", tunPath, err)
	}
	request, err := unix.NewIfreq(relayLink)
	if err == nil {
		request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}
	if err == nil {
		err = unix.IoctlSetInt(fd, unix.TUNSETPERSIST, 1)
	}
	if err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("attach to %s: %w", relayLink, err)
	}
	return os.NewFile(uintptr(fd), relayLink), nil
}
