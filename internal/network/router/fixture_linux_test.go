package router_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/network/router"
)

func TestMain(m *testing.M) { nstest.Main(m) }

// successTimeout is how long something that must happen may take, and silenceTimeout how long to wait for what must not.
const (
	successTimeout = 20 * time.Second
	silenceTimeout = 200 * time.Millisecond
)

// fixture is a host with strict rp_filter and forwarding off, between "the internet" and "the office".
type fixture struct {
	t                      *testing.T
	host, internet, office *nstest.Host
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	w := &fixture{t, nstest.NewHost(t), nstest.NewHost(t), nstest.NewHost(t)}
	w.host.Connect("wan", "203.0.113.2/24", w.internet, "eth0", "203.0.113.1/24")
	w.host.Connect("lan", "192.0.2.1/24", w.office, "eth0", "192.0.2.2/24")
	w.host.Run(`cd /proc/sys/net/ipv4; echo 0 > ip_forward; echo 1 > conf/all/rp_filter; echo 2 > conf/all/arp_ignore
		ip route add default via 203.0.113.1`)
	w.internet.Run("ip route add default via 203.0.113.2")
	w.office.Run("ip route add default via 192.0.2.1")
	serve(t, w.internet, ":80")
	return w
}

func (w *fixture) onHost(f func() error) {
	w.t.Helper()
	if err := netns.Do(w.host.Path(), f); err != nil {
		w.t.Fatal(err)
	}
}

// bridgedHost attaches a namespace to a new bridge of the host, as Docker or libvirt would.
func (w *fixture) bridgedHost(bridge, subnet string) *nstest.Host {
	g := nstest.NewHost(w.t)
	port := fmt.Sprint("veth", g.PID)
	w.host.Connect(port, "", g, "eth0", subnet+".2/24")
	w.host.Run("ip link add %[1]s type bridge; ip address add %[2]s.1/24 dev %[1]s; ip link set %[3]s master %[1]s; ip link set %[1]s up", bridge, subnet, port)
	g.Run("ip route add default via %s.1", subnet)
	return g
}

type service struct {
	*fixture
	edge   *edge.Edge
	dir    string
	config edge.Config
	blocks []netip.Prefix
}

func (w *fixture) service(network string) *service {
	s := &service{fixture: w, dir: w.t.TempDir(), config: edge.Config{
		ServiceID: randomid.New(), Network: netip.MustParsePrefix(network), FrontDoorPort: 7443, DNSPort: 7453,
	}}
	s.edge = edge.New(s.dir)
	s.ensure()
	return s
}

func (s *service) ensure() {
	s.t.Helper()
	s.onHost(func() error { return s.edge.Ensure(s.t.Context(), s.config) })
}

// remove acts as a new process would, which has only the state file.
func (s *service) remove() {
	s.t.Helper()
	s.onHost(func() error {
		return errors.Join(router.UnlinkAll(s.config.ServiceID), edge.New(s.dir).Remove(s.t.Context()))
	})
}

type cluster struct {
	*fixture
	router.Router
	inside *nstest.Host
}

func (s *service) cluster() *cluster {
	s.t.Helper()
	block, err := ipam.NextBlock(s.config.Network, s.blocks)
	if err != nil {
		s.t.Fatal(err)
	}
	s.blocks = append(s.blocks, block)
	c := &cluster{fixture: s.fixture, Router: router.Router{
		ServiceID: s.config.ServiceID, ClusterID: randomid.New(), Network: s.config.Network, Block: block, DNSPort: s.config.DNSPort,
	}}
	c.newNamespace()
	return c
}

func (c *cluster) newNamespace() {
	c.t.Helper()
	c.inside = nstest.NewHost(c.t)
	c.NetNS = c.inside.Path()
	c.ensure()
}

func (c *cluster) ensure() {
	c.t.Helper()
	c.onHost(func() error { return c.Ensure(c.t.Context()) })
}

// machine has the nth address of the block, and serves on port 80.
func (c *cluster) machine(n int) *nstest.Host {
	c.t.Helper()
	m := nstest.NewHost(c.t)
	m.Run("echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter")
	c.plug(m, n)
	serve(c.t, m, ":80")
	return m
}

func (c *cluster) plug(m *nstest.Host, n int) {
	c.t.Helper()
	c.onHost(func() error { return c.Plug(c.t.Context(), m.Path(), ipam.Nth(c.Block, n)) })
}

// serve answers each TCP and UDP client with the address that it came from.
func serve(t *testing.T, h *nstest.Host, addrs ...string) {
	t.Helper()
	var wg sync.WaitGroup
	t.Cleanup(wg.Wait)
	for _, addr := range addrs {
		l := h.Listen(addr)
		wg.Go(func() {
			for c, err := l.Accept(); err == nil; c, err = l.Accept() {
				fmt.Fprint(c, c.RemoteAddr().(*net.TCPAddr).IP)
				c.Close()
			}
		})
		p := listenUDP(t, h, addr)
		wg.Go(func() {
			for {
				_, from, err := p.ReadFrom(make([]byte, 1))
				if err != nil {
					return
				}
				_, _ = p.WriteTo([]byte(from.(*net.UDPAddr).IP.String()), from)
			}
		})
	}
}

func listenUDP(t *testing.T, h *nstest.Host, addr string) (p net.PacketConn) {
	t.Helper()
	if err := netns.Do(h.Path(), func() (err error) { p, err = net.ListenPacket("udp4", addr); return err }); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func ask(from *nstest.Host, network, addr string, limit time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	c, err := from.Dial(ctx, network, addr)
	if err != nil {
		return "", err
	}
	defer c.Close()
	_ = c.SetDeadline(time.Now().Add(limit))
	if network == "udp" {
		_, _ = c.Write([]byte("?"))
	}
	answer := make([]byte, 64)
	n, err := io.ReadAtLeast(c, answer, 1)
	return string(answer[:n]), err
}

func (w *fixture) reaches(from *nstest.Host, addr, seenAs string) {
	w.t.Helper()
	for _, network := range []string{"tcp", "udp"} {
		w.reachesBy(network, from, addr, seenAs)
	}
}

func (w *fixture) reachesBy(network string, from *nstest.Host, addr, seenAs string) {
	w.t.Helper()
	if got, err := ask(from, network, addr, successTimeout); err != nil || got != seenAs {
		w.t.Errorf("%s %s: seen as %q, %v; want %s", network, addr, got, err, seenAs)
	}
}

func (w *fixture) refused(from *nstest.Host, addrs ...string) {
	w.t.Helper()
	for _, addr := range addrs {
		if got, err := ask(from, "tcp", addr, successTimeout); !errors.Is(err, syscall.ECONNREFUSED) {
			w.t.Errorf("%s: got %q, %v; want a refusal", addr, got, err)
		}
	}
}

func (w *fixture) unanswered(from *nstest.Host, network, addr string) {
	w.t.Helper()
	if got, err := ask(from, network, addr, silenceTimeout); err == nil {
		w.t.Errorf("%s %s answered %q", network, addr, got)
	}
}
