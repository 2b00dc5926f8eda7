package podnet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// A prober carries the choosers' probes. They travel between wetdock addresses, through the kernel and its firewalls,
// exactly as later packets will.
type prober struct {
	*Network
	conn *ipv4.PacketConn
}

// runProber keeps retrying if the port is taken, because the relay works without probes.
func (n *Network) runProber(ctx context.Context, own netip.Addr) {
	for ok := true; ok; ok = pause.For(ctx, 30*time.Second) {
		if err := n.probe(ctx, own); err != nil && ctx.Err() == nil {
			slog.Warn("cannot probe for direct paths", "err", err)
		}
	}
}

func (n *Network) probe(ctx context.Context, own netip.Addr) error {
	conn, err := listenForProbes(ctx, own)
	if err != nil {
		return fmt.Errorf("listen for probes: %w", err)
	}
	pr := prober{n, conn}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(pr.receive)
	g.Go(func() error {
		defer conn.Close()
		ticker := time.NewTicker(probeTimeout / 10)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return nil
			case packet := <-n.relayed:
				pr.onRelayedProbe(packet)
			case <-ticker.C:
				pr.tick()
			}
		}
	})
	return g.Wait()
}

func listenForProbes(ctx context.Context, own netip.Addr) (*ipv4.PacketConn, error) {
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		controlErr := raw.Control(func(fd uintptr) {
			err = errors.Join(
				// Never fragment, and ignore any cached path MTU.
				unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_MTU_DISCOVER, unix.IP_PMTUDISC_PROBE),
				unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1))
			// Room for all peers at once, and for probes that wait for an address that nobody holds. Less only slows the start.
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, 4<<20)
			_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, 4<<20)
		})
		return errors.Join(controlErr, err)
	}}
	conn, err := config.ListenPacket(ctx, "udp4", netip.AddrPortFrom(own, probePort).String())
	if err != nil {
		return nil, err
	}
	packets := ipv4.NewPacketConn(conn)
	if err := packets.SetControlMessage(ipv4.FlagInterface, true); err != nil {
		conn.Close()
		return nil, err
	}
	return packets, nil
}

func (pr prober) tick() {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	for _, p := range pr.peers {
		pr.send(p, pr.step(p, func() []probe { return p.tick(time.Now()) }))
	}
}

func (pr prober) receive() error {
	buf := make([]byte, MTU)
	for {
		size, control, from, err := pr.conn.ReadFrom(buf)
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("receive probes: %w", err)
		}
		if udp, ok := from.(*net.UDPAddr); ok && control != nil {
			pr.onDirectProbe(buf[:size], rtnetlink.Addr(udp.IP), control.IfIndex)
		}
	}
}

func (pr prober) onRelayedProbe(packet []byte) {
	msg, sender, given, ok := parseRelayed(packet)
	pr.mu.Lock()
	defer pr.mu.Unlock()
	p := pr.peers[sender]
	if !ok || p == nil {
		return
	}
	if p.key != given {
		p.key = given
		p.restart()
		if p.kind != byRelay {
			pr.markChanged()
		}
	}
	pr.onProbe(p, msg)
}

func (pr prober) onDirectProbe(payload []byte, sender netip.Addr, link int) {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	p := pr.peers[sender]
	if p == nil || p.key == (key{}) {
		return
	}
	msg, from, ok := verify(payload, p.ownKey)
	if !ok {
		return
	}
	// A ping shows which of the peer's endpoints works, and saves both machines a search for the matching pair.
	if k := msg.kind; !msg.pong && k != p.kind && (from != p.hops[k].endpoint || p.hops[k].limit == 0) {
		if h := pr.resolve(p, k, from); h.limit > 0 {
			p.endpointChanged(k, pr.setHop(p, k, h))
		}
	}
	if p.hops[msg.kind].limit > 0 && link == pr.linkOf(p, msg.kind) {
		pr.onProbe(p, msg)
	}
}

func (pr prober) onProbe(p *peer, msg probe) {
	now := time.Now()
	pr.send(p, pr.step(p, func() []probe { return append(p.receive(now, msg), p.tick(now)...) }))
}

func (pr prober) linkOf(p *peer, k kind) int {
	if k == byVXLAN {
		return pr.links.vxlan
	}
	return p.hops[k].link
}

// send ignores failures: a probe that cannot leave goes unanswered, which is the right result.
func (pr prober) send(p *peer, probes []probe) {
	for _, msg := range probes {
		if msg.kind == byRelay {
			pr.options.Send(msg.relayed(pr.config.Address, p.Address, p.ownKey))
			continue
		}
		h := p.hops[msg.kind]
		if p.key == (key{}) || h.limit == 0 {
			continue
		}
		if msg.kind == byRoute && p.kind != byRoute && msg.size == smallProbe {
			sendEmptyDatagram(h.endpoint)
		}
		_ = pr.conn.SetWriteDeadline(time.Now().Add(probeTimeout / 10))
		_, _ = pr.conn.WriteTo(msg.sign(h.source, p.key), &ipv4.ControlMessage{IfIndex: pr.linkOf(p, msg.kind)},
			&net.UDPAddr{IP: p.Address.AsSlice(), Port: probePort})
	}
}

// sendEmptyDatagram makes the kernel resolve a neighbour from this machine's real address. For a probe, the ARP request
// would come from the wetdock address, and a neighbour with a strict reverse-path filter would not answer.
func sendEmptyDatagram(neighbour netip.Addr) {
	if conn, err := net.DialUDP("udp4", nil, &net.UDPAddr{IP: neighbour.AsSlice(), Port: probePort}); err == nil {
		_, _ = conn.Write(nil)
		conn.Close()
	}
}
