package podnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/router"
	"github.com/wetdock/wetdock/internal/wire"
)

func (m *machine) state() string {
	return m.Run(`ip -brief link | cut -d' ' -f1; ip -4 -brief address; ip -4 route show table all; ip rule; ip xfrm policy; nft -s list ruleset
		grep -r . /proc/sys/net/ipv4/conf /proc/sys/net/ipv4/ip_forward`)
}

func (m *machine) dropByDefault() {
	m.Run(`iptables -P INPUT DROP; iptables -P FORWARD DROP
		iptables -A INPUT -i lo -j ACCEPT; iptables -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT`)
}

func TestBehindAnotherFirewall(t *testing.T) {
	c, l, a, b := neighbours(t)
	a.dropByDefault()
	b.dropByDefault()
	c.up()
	podA, podB := a.pod(), b.pod()
	c.awaitPath(a, b, PathVXLAN)
	c.connected(podA, podB, PathVXLAN)
	c.reaches(podA.Host, serve(t, a.Host, wire.NodeAPI).addr, podA.addr)
	c.reaches(podA.Host, serve(t, b.Host, netip.AddrPortFrom(b.config.Address, 10250)).addr, podA.addr)
	for _, m := range []*machine{a, b} {
		c.blocked(podA.Host, serve(t, m.Host, m.config.Address).addr) // This is not one of the node's own ports.
	}
	c.reaches(podA.Host, serve(t, l.Host, l.router).addr, "192.168.1.10")
	c.blocked(l.Host, serve(t, a.Host, "192.168.1.10").addr)
	c.awaitPath(a, b, PathVXLAN)
}

func TestRepairs(t *testing.T) {
	c, l, a, b := neighbours(t)
	l.filter(dropRoutePath)
	c.up()
	podA, podB := a.pod(), b.pod()
	c.awaitPath(a, b, PathVXLAN)

	a.Run(`ip rule del priority %d; ip route flush proto %d; ip link del %s; ip link del %s
		nft flush ruleset; echo 0 >/proc/sys/net/ipv4/ip_forward; rm -r %s/cni`, probePriority, routeProtocol, relayLink, vxlanLink, a.dir)
	c.reaches(podA.Host, serve(t, l.Host, l.router).addr, "192.168.1.10")
	c.reaches(podA.Host, podB.addr, podA.addr)
	l.filter("accept")
	c.awaitPath(a, b, PathRoute)
	l.filter("drop")
	c.awaitPath(a, b, PathRelay)
	c.connected(podA, podB, PathRelay)
	if _, err := os.Stat(filepath.Join(a.dir, "cni", "10-wetdock.conflist")); err != nil {
		t.Error(err)
	}
}

func TestSettledMachineIsNotWrittenTo(t *testing.T) {
	c, l, a, b := neighbours(t)
	l.filter(dropRoutePath)
	c.up()
	c.awaitPath(a, b, PathVXLAN)
	before := a.Run("nft --handle --stateless list ruleset; ip link; ip -4 route show table all")
	c.publish()
	if diff := cmp.Diff(before, a.Run("nft --handle --stateless list ruleset; ip link; ip -4 route show table all")); diff != "" {
		t.Error(diff)
	}

	c.mu.Lock()
	c.machines = c.machines[:1]
	c.mu.Unlock()
	c.publish()
	left := a.Run("ip route show table all; ip neighbour show dev %[1]s; bridge fdb show dev %[1]s; nft list ruleset", vxlanLink)
	for _, trace := range []string{b.config.Address.String(), b.config.PodRange.String(), "192.168.1.11"} {
		if strings.Contains(left, trace) {
			t.Errorf("%s of a removed peer is left:\n%s", trace, left)
		}
	}
}

func TestRemoveLeavesTheMachineAsItWas(t *testing.T) {
	c, _, a, b := neighbours(t)
	a.Run(`iptables -P FORWARD DROP; nft 'table ip cni_hostport { chain foreign { counter; }; }'
		ip route add 10.0.0.0/8 via 192.168.1.1; cd /proc/sys/net/ipv4/conf; echo 1 >lo/forwarding; echo 0 >all/accept_redirects`)
	before := a.state()
	c.up()
	a.kubeProxy(a.pod().addr)
	c.awaitPath(a, b, PathRoute)
	for range 2 {
		a.leave()
		if diff := cmp.Diff(before, a.state()); diff != "" {
			t.Fatal(diff)
		}
	}
	if files := a.Run("find %s -type f", a.dir); files != "" {
		t.Errorf("files are left:\n%s", files)
	}
}

func TestLeasesLastAsLongAsTheirPods(t *testing.T) {
	c := newCluster(t)
	a := c.add("a")
	leased := func() bool {
		a.start()
		c.publish()
		a.stop()
		return a.Run("ls %s/%s 2>/dev/null || true", a.dir, leaseDir) != ""
	}
	leased()
	a.Run("mkdir -p %s/%s/wetdock", a.dir, leaseDir)
	if !leased() {
		t.Error("a restart of the agent freed the pods' addresses")
	}
	a.Host = nstest.NewHost(t)
	if leased() {
		t.Error("a restart of the machine kept the addresses of pods that are gone")
	}
}

func TestRefusesAnOverlappingNetwork(t *testing.T) {
	c := newCluster(t)
	a := c.add("a")
	newLAN(t, "10.96.3.1").plug(a.Host, "10.96.3.10/24")
	before := a.state()
	a.start()
	if err := a.apply(); !strings.Contains(err, "10.96.3.0/24 overlaps") {
		t.Errorf("Apply: %q", err)
	}
	if diff := cmp.Diff(before, a.state()+a.Run("ls %s", a.dir)); diff != "" {
		t.Error(diff)
	}
}

func TestIsNoRouter(t *testing.T) {
	c, l, a, b := neighbours(t)
	backNetwork, container := nstest.NewHost(t), nstest.NewHost(t)
	a.Connect("eth1", "192.168.5.1/24", backNetwork, "eth0", "192.168.5.2/24")
	backNetwork.Run("ip route add default via 192.168.5.1")
	inBackNetwork := serve(t, backNetwork, "192.168.5.2")
	c.up()
	podA := a.pod()
	c.awaitPath(a, b, PathRoute)
	a.kubeProxy(podA.addr)
	c.reaches(podA.Host, inBackNetwork.addr, "192.168.5.1")

	l.Run("ip route add default via 192.168.1.10")
	for _, addr := range []string{inBackNetwork.addr, podA.addr, "10.96.0.10", serve(t, a.Host, wire.NodeAPI.Addr()).addr} {
		c.blocked(l.Host, addr)
	}
	b.Run("ip route add 192.168.5.0/24 via 192.168.1.10 src %v", b.config.Address)
	c.blocked(b.Host, inBackNetwork.addr)

	// Docker starts later, finds forwarding on, and needs it to stay so.
	a.Connect("veth9", "", container, "eth0", "172.17.0.2/16")
	a.Run("ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0; ip link set veth9 master docker0")
	container.Run("ip route add default via 172.17.0.1")
	c.reaches(container, inBackNetwork.addr, "172.17.0.2")
	a.leave()
	c.reaches(container, inBackNetwork.addr, "172.17.0.2")
}

func TestSharesItsHostWithAService(t *testing.T) {
	for name, serviceFirst := range map[string]bool{"the service comes and goes first": true, "the machine comes and goes first": false} {
		t.Run(name, func(t *testing.T) {
			c, l, a, _ := neighbours(t)
			backNetwork, local := nstest.NewHost(t), nstest.NewHost(t)
			a.Connect("eth1", "192.168.5.1/24", backNetwork, "eth0", "192.168.5.2/24")
			backNetwork.Run("ip route add default via 192.168.5.1")
			l.Run("ip route add 192.168.5.0/24 via 192.168.1.10")
			outside, before := serve(t, l.Host, l.router).addr, a.state()

			e := edge.New(t.TempDir())
			config := edge.Config{
				ServiceID: randomid.New(), Network: netip.MustParsePrefix("10.216.0.0/13"), FrontDoorPort: 7443, DNSPort: 7453,
			}
			r := router.Router{
				ServiceID: config.ServiceID, ClusterID: randomid.New(), NetNS: nstest.NewHost(t).Path(),
				Network: config.Network, Block: netip.MustParsePrefix("10.216.4.0/22"), DNSPort: config.DNSPort,
			}
			onHost := func(f func() error) {
				if err := netns.Do(a.Path(), f); err != nil {
					t.Fatal(err)
				}
			}
			type user struct {
				join, leave func()
				client      *nstest.Host
			}
			service := &user{client: local, join: func() {
				onHost(func() error {
					return errors.Join(e.Ensure(t.Context(), config), r.Ensure(t.Context()),
						r.Plug(t.Context(), local.Path(), netip.MustParseAddr("10.216.4.2")))
				})
			}, leave: func() {
				onHost(func() error { return errors.Join(router.UnlinkAll(config.ServiceID), e.Remove(t.Context())) })
			}}
			joined := &user{leave: a.leave}
			joined.join = func() { c.up(); joined.client = a.pod().Host }

			users := []*user{joined, service}
			if serviceFirst {
				users = []*user{service, joined}
			}
			for _, u := range users {
				u.join()
			}
			for i, leaving := range users {
				for _, u := range users[i:] {
					c.reaches(u.client, outside, "192.168.1.10")
				}
				c.blocked(backNetwork, outside)
				leaving.leave()
			}
			if diff := cmp.Diff(before, a.state()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestPodsReachNothingLinkLocal(t *testing.T) {
	c, l, a, _ := neighbours(t)
	l.Run("ip address add 169.254.77.1/32 dev lo")
	a.Run("ip address add 169.254.77.2/32 dev lo")
	c.up()
	pod := a.pod()
	a.Run("ip address add fe80::77/64 dev veth1 nodad")
	pod.Run("ip address add fe80::78/64 dev eth0 nodad")
	c.reaches(a.Host, serve(t, l.Host, "169.254.77.1").addr, "192.168.1.10")
	serve(t, a.Host, "[::]")
	c.reaches(a.Host, "169.254.77.2", "169.254.77.2")
	for _, addr := range []string{"169.254.77.1", "169.254.77.2", "fe80::77%" + pod.Run("ip -o link show eth0 | cut -d: -f1")} {
		if _, err := exchange(pod.Host, addr, testTimeout); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("%s: got %v, want a refusal", addr, err)
		}
	}
}

func TestPodsDoNotReachLoopback(t *testing.T) {
	c, _, a, _ := neighbours(t)
	c.up()
	pod := a.pod()
	a.Run("echo 1 >/proc/sys/net/ipv4/conf/veth1/route_localnet") // as portmap does
	pod.Run("echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet; ip address flush dev lo")
	serve(t, a.Host, "0.0.0.0")
	c.reaches(pod.Host, a.config.Address.String(), pod.addr)
	c.blocked(pod.Host, "127.0.0.1")
}

func TestRunEndsWithItsContext(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	dir, reported := t.TempDir(), make(chan struct{})
	n := New(Options{StateDir: dir, CNIDir: dir, Send: func([]byte) {}, OnChange: sync.OnceFunc(func() { close(reported) })})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() { done <- n.Run(ctx) }()
	config := goodConfig()
	if err := n.Apply(ctx, config); err != nil {
		t.Fatal(err)
	}
	config.Address = addr("10.208.4.9")
	if err := n.Apply(ctx, config); err == nil {
		t.Error("the machine's address was changed")
	}
	for _, garbage := range [][]byte{nil, {0x45}, make([]byte, 70000), append([]byte{0x45}, make([]byte, 70000)...)} {
		n.Deliver(garbage)
	}
	<-reported
	cancel()
	if err := errors.Join(<-done, Remove(t.Context(), dir)); err != nil {
		t.Error(err)
	}
}

func TestVXLANOnlyFromPeersAsThemselves(t *testing.T) {
	c, l, a, b := neighbours(t)
	l.filter(dropRoutePath)
	c.up()
	podA := a.pod()
	c.awaitPath(a, b, PathVXLAN)
	var inbox net.PacketConn
	if err := netns.Do(podA.Path(), func() (err error) { inbox, err = net.ListenPacket("udp4", ":53"); return err }); err != nil {
		t.Fatal(err)
	}
	defer inbox.Close()

	// The router is no peer, and is set up by hand as if it were b.
	l.Run(`ip link add x up type vxlan id 1 dstport %d remote 192.168.1.10
		ip neighbour add %v lladdr %v dev x; ip route add %s via %[2]v dev x onlink`, vxlanPort, a.config.Address, vxlanMAC(a.config.Address), podA.addr)
	send := func(h *nstest.Host, source string) {
		h.Run("ip address add %s/32 dev lo", source)
		err := netns.Do(h.Path(), func() error {
			conn, err := net.DialUDP("udp4", &net.UDPAddr{IP: net.ParseIP(source)}, &net.UDPAddr{IP: net.ParseIP(podA.addr), Port: 53})
			if err == nil {
				_, err = fmt.Fprint(conn, source)
				conn.Close()
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	send(l.Host, "10.244.2.7")
	send(b.Host, "10.244.3.7")
	send(b.Host, "10.244.2.8")
	_ = inbox.SetDeadline(time.Now().Add(testTimeout))
	buf := make([]byte, 64)
	if size, _, err := inbox.ReadFrom(buf); string(buf[:size]) != "10.244.2.8" {
		t.Errorf("the first to arrive is %q (%v), want the one that b sent from its own range", buf[:size], err)
	}
}
