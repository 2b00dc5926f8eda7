package dataplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/network/podnet"
	"github.com/wetdock/wetdock/internal/network/router"
	"github.com/wetdock/wetdock/internal/network/tunnel/uplink"
)

const ethernetHeader = 14

func macOf(address netip.Addr) net.HardwareAddr {
	return append(net.HardwareAddr{0x02, 0x77}, address.AsSlice()...)
}

// relay carries packets between the router and joined machines. Each packet is encapsulated, because its own addresses
// are a client's and a load balancer's, which the gateway cannot route by. The link is a TAP because a frame names its
// next hop.
type relay struct {
	index   int
	own     netip.Addr
	device  *os.File
	link    *uplink.Uplink
	stop    context.CancelFunc
	running sync.WaitGroup
}

// startRelay calls current for the identity at each connection, so that a certificate renewal breaks no connection.
func startRelay(ctx context.Context, current func() Config) (*relay, error) {
	c := current()
	device, err := rtnetlink.OpenTun(router.Relay, unix.IFF_TAP)
	if err != nil {
		return nil, err
	}
	r := &relay{own: ipam.RouterAddress(c.Block), device: device}
	tap, err := netlink.LinkByName(router.Relay)
	if err == nil {
		r.index = tap.Attrs().Index
		err = errors.Join(netlink.LinkSetHardwareAddr(tap, macOf(r.own)),
			rtnetlink.SetSysctl("ipv4/conf/"+router.Relay+"/rp_filter", "0"), netlink.LinkSetUp(tap))
	}
	if err != nil {
		device.Close()
		return nil, fmt.Errorf("set up the link %s: %w", router.Relay, err)
	}
	r.link = uplink.New(uplink.Config{
		FrontDoor: c.FrontDoor, ClusterID: c.ClusterID, Version: version.String(), Packets: r.deliver,
		TLS: func() *tls.Config {
			c := current()
			return &tls.Config{RootCAs: pki.Pool(c.ServiceCA),
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
					certificate, err := c.Identity.TLS()
					return &certificate, err
				}}
		},
	})
	ctx, r.stop = context.WithCancel(ctx)
	r.running.Go(func() { _ = r.link.Run(ctx) }) // It logs its own failures.
	r.running.Go(r.sendFrames)
	return r, nil
}

// close leaves the link and its routes in place for the next process.
func (r *relay) close() {
	r.stop()
	_ = r.device.SetReadDeadline(time.Now())
	r.running.Wait()
	r.device.Close()
}

// intact reports whether the link is still the one that the relay reads.
func (r *relay) intact() bool {
	tap, err := netlink.LinkByIndex(r.index)
	return err == nil && tap.Attrs().Flags&net.FlagUp != 0
}

func (r *relay) sendFrames() {
	buf := make([]byte, podnet.WrapOverhead+podnet.MTU)
	frame := buf[podnet.WrapOverhead-ethernetHeader:] // The outer header overwrites the frame's header.
	for {
		size, err := r.device.Read(frame)
		if err != nil {
			return
		}
		if size > ethernetHeader && frame[12] == 0x08 && frame[13] == 0x00 {
			packet := buf[:podnet.WrapOverhead+size-ethernetHeader]
			podnet.Wrap(packet, r.own, netip.AddrFrom4([4]byte(frame[2:6])))
			r.link.SendPacket(packet)
		}
	}
}

// deliver also takes bare packets, which are the answers to probes.
func (r *relay) deliver(packet []byte) {
	if inner, _, ok := podnet.Unwrap(packet); ok {
		packet = inner
	}
	_, _ = r.device.Write(slices.Concat(macOf(r.own), []byte{0x02, 0, 0, 0, 0, 1, 0x08, 0x00}, packet)) // Any network may lose a packet.
}
