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
	if inner, from, ok := Unwrap(packet); ok && from == n.place.Load().router() {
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

// pump sends what is routed to the relay link, and attaches to that link again if it is deleted.
func (n *Network) pump(ctx context.Context) {
	for ok := true; ok; ok = pause.For(ctx, repairEvery/2) {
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
	c, buf := n.place.Load(), make([]byte, Wrapping+MTU)
	for {
		size, err := device.Read(buf[Wrapping:])
		if err != nil {
			return err
		}
		switch packet := buf[Wrapping:][:size]; {
		case !isIPv4(packet), isProbe(packet):
		case c.holds(netip.AddrFrom4([4]byte(packet[16:]))):
			n.options.Send(packet)
		default: // a reply to a load balancer's client
			Wrap(buf[:Wrapping+size], c.Address, c.router())
			n.options.Send(buf[:Wrapping+size])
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

func openRelayLink() (*os.File, error) { return rtnetlink.OpenTun(relayLink, unix.IFF_TUN) }
