package podnet

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// Deliver takes a packet from the relay. It does not block or keep the packet.
func (n *Network) Deliver(packet []byte) {
	if inner, from, ok := Unwrap(packet); ok && from == n.relayConfig.Load().router() {
		packet = inner
	}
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

// runRelay sends what is routed to the relay link, and attaches to that link again if it is deleted.
func (n *Network) runRelay(ctx context.Context) {
	for ok := true; ok; ok = pause.For(ctx, resyncInterval/2) {
		device, err := openRelayLink()
		if err == nil {
			err = n.relayFrom(ctx, device)
		}
		if ctx.Err() == nil {
			slog.Warn("lost the relay link", "err", err)
		}
	}
}

func (n *Network) relayFrom(ctx context.Context, device *os.File) error {
	defer device.Close()
	n.device.Store(device)
	defer n.device.Store(nil)
	defer context.AfterFunc(ctx, func() { _ = device.SetReadDeadline(time.Now()) })()
	c := n.relayConfig.Load()
	buf := make([]byte, WrapOverhead+MTU)
	for {
		size, err := device.Read(buf[WrapOverhead:])
		if err != nil {
			return err
		}
		switch packet := buf[WrapOverhead:][:size]; {
		case !isIPv4(packet), isProbe(packet):
		case c.inCluster(netip.AddrFrom4([4]byte(packet[16:]))):
			n.options.Send(packet)
		default: // a reply to a load balancer's client
			Wrap(buf[:WrapOverhead+size], c.Address, c.router())
			n.options.Send(buf[:WrapOverhead+size])
		}
	}
}

func createRelayLink() error {
	device, err := openRelayLink()
	if errors.Is(err, unix.EBUSY) {
		return nil // runRelay was quicker.
	}
	if err != nil {
		return err
	}
	return device.Close()
}

func openRelayLink() (*os.File, error) { return rtnetlink.OpenTun(relayLink, unix.IFF_TUN) }
