package podnet

import (
	"fmt"
	"net"
	"testing"
	"time"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// arrivals sends a datagram to each address, and lists those that reach port 53 of the receiver.
func arrivals(t *testing.T, from, receiver *nstest.Host, addrs ...string) (arrived []string) {
	t.Helper()
	var inbox net.PacketConn
	if err := netns.Do(receiver.Path(), func() (err error) { inbox, err = net.ListenPacket("udp4", ":53"); return err }); err != nil {
		t.Fatal(err)
	}
	defer inbox.Close()
	for _, addr := range addrs {
		conn, err := from.Dial(t.Context(), "udp", addr)
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprint(conn, addr)
		conn.Close()
	}
	_ = inbox.SetDeadline(time.Now().Add(testTimeout))
	for buf := make([]byte, 64); len(arrived) == 0 || arrived[len(arrived)-1] != addrs[len(addrs)-1]; {
		size, _, err := inbox.ReadFrom(buf)
		if err != nil {
			t.Fatalf("the last datagram must arrive; those for %v did: %v", arrived, err)
		}
		arrived = append(arrived, string(buf[:size]))
	}
	return arrived
}

func TestNodePortsStayClosedIfKubeProxyIsBackFirst(t *testing.T) {
	for _, cni := range []bool{true, false} {
		t.Run(fmt.Sprint("CNI ", cni), func(t *testing.T) {
			c, l, a, b := neighbours(t)
			a.config.CNI, b.config.CNI = cni, cni
			a.config.Internal.Ranges = []netipx.IPRange{
				netipx.MustParseIPRange("203.0.113.16-203.0.113.23"), netipx.MustParseIPRange("192.168.1.8-192.168.1.10"),
			}
			a.Run("echo 1 >/proc/sys/net/ipv4/ip_forward") // So the guard on forwarding is not what holds.
			c.up()
			pod := a.pod()
			l.Run("ip route add 203.0.113.16 via 192.168.1.10")
			c.reaches(l.Host, serve(t, a.Host, "192.168.1.10:32767").addr, l.router)

			a.stop()
			for backend, receiver := range map[string]*nstest.Host{pod.addr: pod.Host, "192.168.1.10": a.Host} { // The second has hostNetwork.
				a.Run(`nft 'flush ruleset; table ip kube-proxy { chain ports { type nat hook prerouting priority -100; meta l4proto udp dnat to %s:53; }; }'`, backend)
				got := arrivals(t, l.Host, receiver, "192.168.1.10:29999", "192.168.1.10:30000", "192.168.1.10:30500", "192.168.1.10:32767", "203.0.113.16:53", "192.168.1.10:32768")
				if want := "[192.168.1.10:29999 192.168.1.10:32768]"; fmt.Sprint(got) != want {
					t.Errorf("%s got the datagrams for %v, want %s", backend, got, want)
				}
			}
			c.blocked(l.Host, "192.168.1.10:32767")
			a.leave()
			if left := a.Run("ip xfrm policy"); left != "" {
				t.Errorf("policies are left:\n%s", left)
			}
		})
	}
}

func TestAFlushOpensNothingWithoutCNI(t *testing.T) {
	c, l, a, b := neighbours(t)
	a.config.CNI, b.config.CNI = false, false
	a.Run("echo 1 >/proc/sys/net/ipv4/ip_forward")
	c.up()
	c.awaitPath(a, b, PathRoute)
	pod := a.pod()
	l.Run("ip route add %s via 192.168.1.10; ip route add %v via 192.168.1.10", pod.addr, b.config.Address)
	a.Run("ip address add 169.254.77.2/32 dev lo")
	linkLocal, outside := serve(t, a.Host, "169.254.77.2").addr, serve(t, l.Host, l.router).addr
	b.Run("ip route add %s via 192.168.1.10 src %v", l.router, b.config.Address)

	// The plugin's marks leave the machine as it set them.
	a.Run(`nft 'table ip plugin {
		chain arrive { type filter hook prerouting priority mangle; ip saddr %s meta mark set 0xf00; }
		chain leave { type filter hook postrouting priority 0; ip saddr %[1]s meta mark != 0xf00 drop; }
	}'`, pod.addr)
	c.reaches(pod.Host, outside, pod.addr)

	a.stop()
	a.Run("nft flush ruleset")
	c.reaches(pod.Host, outside, pod.addr)
	c.blocked(pod.Host, linkLocal)
	c.blocked(b.Host, outside)
}

func TestAFlushOpensNoLinkLocalPort(t *testing.T) {
	c, _, a, _ := neighbours(t)
	c.up()
	pod := a.pod()
	a.Run("ip address add fe80::77/64 dev veth1 nodad")
	pod.Run("ip address add fe80::78/64 dev eth0 nodad")
	serve(t, a.Host, "[::]")
	machine := "fe80::77%" + pod.Run("ip -o link show eth0 | cut -d: -f1")
	policies := a.Run("ip -s xfrm policy | grep -o 'index [0-9]*'")
	c.publish()
	if again := a.Run("ip -s xfrm policy | grep -o 'index [0-9]*'"); again != policies {
		t.Errorf("the policies were replaced:\n%s", a.Run("ip xfrm policy"))
	}

	a.stop()
	a.Run("nft flush ruleset")
	c.blocked(pod.Host, machine)
	a.Run("ip xfrm policy flush")
	nstest.Eventually(t, testTimeout, func() error { _, err := exchange(pod.Host, machine, 2*time.Second); return err })
}
