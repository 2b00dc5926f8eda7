package router_test

import (
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/network/edge"
)

func TestWhatMachinesReach(t *testing.T) {
	w := newFixture(t)
	s := w.service("10.208.0.0/13")
	a, b := s.cluster(), s.cluster()
	m, _, other := a.machine(2), a.machine(3), b.machine(2)
	serve(t, w.host, "10.208.0.1:7453", ":7443", ":22", ":5000")
	w.internet.Run("ip address add 169.254.7.7/32 dev lo")
	w.reachesBy("tcp", w.host, "169.254.7.7:80", "203.0.113.2")

	w.reaches(m, "203.0.113.1:80", "203.0.113.2")
	w.reaches(m, "10.208.4.3:80", "10.208.4.2")
	w.reaches(m, "10.208.0.1:53", "10.208.4.2")
	w.reachesBy("tcp", m, "10.208.0.1:7443", "10.208.4.2")
	w.reaches(w.host, "10.208.4.2:80", "10.208.0.1")
	w.reaches(w.host, "10.208.8.2:80", "10.208.0.1")

	w.refused(m, "10.208.0.1:22", "203.0.113.2:22", "192.0.2.1:22", "203.0.113.2:7443", "10.208.0.1:5000", "10.208.8.2:80", "169.254.7.7:80")
	w.unanswered(m, "udp", "203.0.113.2:22")
	w.refused(w.office, "10.208.4.2:80", "10.208.0.1:7443")

	s.config.Openings = []edge.Opening{{Block: a.Block, Port: 5000}}
	s.ensure()
	w.reachesBy("tcp", m, "10.208.0.1:5000", "10.208.4.2")
	w.reachesBy("tcp", m, "192.0.2.1:5000", "10.208.4.2")
	w.refused(other, "10.208.0.1:5000")
	s.config.Openings = nil
	s.ensure()
	w.refused(m, "10.208.0.1:5000")
}

func TestHostOrRouterRulesIsolateAlone(t *testing.T) {
	w := newFixture(t)
	s := w.service("10.208.0.0/13")
	a, b := s.cluster(), s.cluster()
	m, _ := a.machine(2), b.machine(2)
	w.internet.Run("ip address add 169.254.7.7/32 dev lo")

	w.host.Run("nft flush ruleset; ip xfrm policy flush; echo 0 > /proc/sys/net/ipv4/conf/all/rp_filter")
	w.reaches(m, "203.0.113.1:80", "10.208.4.2") // With the host open, only the router is left to refuse.
	w.refused(m, "10.208.8.2:80", "169.254.7.7:80")

	// A pod's address that its machine did not translate gets no further than the router.
	sink := listenUDP(t, w.internet, ":9")
	m.Run("ip address add 10.244.0.9/32 dev lo; ip route add 203.0.113.1 via 10.208.4.1 dev eth0 onlink src 10.244.0.9")
	w.unanswered(m, "udp", "203.0.113.1:9")
	m.Run("ip route del 203.0.113.1")
	w.unanswered(m, "udp", "203.0.113.1:9")
	if _, from, err := sink.ReadFrom(make([]byte, 1)); err != nil || !strings.HasPrefix(from.String(), "10.208.4.2:") {
		t.Errorf("the first packet to get out came from %v, %v", from, err)
	}

	s.ensure()
	a.inside.Run("nft flush ruleset")
	w.reachesBy("tcp", m, "203.0.113.1:80", "203.0.113.2")
	w.refused(m, "10.208.8.2:80", "169.254.7.7:80")
}

// No process runs here that could repair the rules.
func TestAFlushOpensNothing(t *testing.T) {
	w := newFixture(t)
	s := w.service("10.208.0.0/13")
	m := s.cluster().machine(2)
	serve(t, w.host, "10.208.0.1:7453", ":7443", ":22")
	sink := listenUDP(t, w.host, ":9")

	w.host.Run("nft flush ruleset")
	w.unanswered(w.office, "tcp", "203.0.113.1:80")
	for _, addr := range []string{"10.208.0.1:22", "192.0.2.1:22", "192.0.2.1:7443", "203.0.113.1:80"} {
		w.unanswered(m, "tcp", addr)
	}
	w.unanswered(m, "udp", "192.0.2.1:9")
	w.unanswered(w.office, "udp", "192.0.2.1:9")
	if _, from, err := sink.ReadFrom(make([]byte, 1)); err != nil || !strings.HasPrefix(from.String(), "192.0.2.2:") {
		t.Errorf("the first packet to reach the host came from %v, %v", from, err)
	}
	w.reachesBy("tcp", m, "10.208.0.1:7443", "10.208.4.2")
	w.reaches(m, "10.208.0.1:53", "10.208.4.2")
	w.reachesBy("tcp", w.host, "10.208.0.1:22", "10.208.0.1")

	s.ensure()
	w.reaches(m, "203.0.113.1:80", "203.0.113.2")
}

func TestAFlushLeavesARouterRouting(t *testing.T) {
	w := newFixture(t)
	w.host.Run("echo 1 > /proc/sys/net/ipv4/ip_forward")
	w.service("10.208.0.0/13")
	w.host.Run("nft flush ruleset")
	w.reaches(w.office, "203.0.113.1:80", "192.0.2.2")
}

func TestTheOperatorsForwardRulesHoldForMachines(t *testing.T) {
	w := newFixture(t)
	serve(t, w.office, ":80")
	w.host.Run("iptables -P FORWARD DROP; iptables -A FORWARD -d 192.0.2.0/24 -j REJECT")
	m := w.service("10.208.0.0/13").cluster().machine(2)
	w.reaches(m, "203.0.113.1:80", "203.0.113.2")
	w.refused(m, "192.0.2.2:80")
}

func TestDockersPortsAreTheHostsOwn(t *testing.T) {
	w := newFixture(t)
	s := w.service("10.208.0.0/13")
	c := s.cluster()
	m := c.machine(2)
	serve(t, w.bridgedHost("docker0", "172.17.0"), ":80")
	w.host.Run(`iptables -t nat -A PREROUTING -m addrtype --dst-type LOCAL -p tcp --dport 8080 -j DNAT --to 172.17.0.2:80
		iptables -N DOCKER-USER; iptables -P FORWARD DROP; iptables -A FORWARD -j DOCKER-USER
		iptables -A FORWARD -i docker0 -j ACCEPT; iptables -A FORWARD -o docker0 -p tcp --dport 80 -j ACCEPT`)
	s.ensure()

	w.reachesBy("tcp", w.office, "192.0.2.1:8080", "192.0.2.2")
	w.reaches(m, "203.0.113.1:80", "203.0.113.2")
	w.refused(m, "10.208.0.1:8080", "192.0.2.1:8080", "172.17.0.2:80")

	s.config.Openings = []edge.Opening{{Block: c.Block, Port: 8080}}
	s.ensure()
	w.reachesBy("tcp", m, "10.208.0.1:8080", "172.17.0.1")
}

func TestBehindFirewallsThatDrop(t *testing.T) {
	for name, firewall := range map[string]string{
		"iptables": "iptables-nft -P INPUT DROP; iptables-nft -P FORWARD DROP",
		"nftables": `nft 'table inet filter {
			chain in { type filter hook input priority 0; policy drop; }
			chain through { type filter hook forward priority 0; policy drop; }
		}'`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			w.host.Run("%s", firewall)
			before := w.host.Run("nft --stateless list ruleset")
			s := w.service("10.208.0.0/13")
			m := s.cluster().machine(2)
			serve(t, w.host, "10.208.0.1:7453", ":7443")

			w.reaches(m, "203.0.113.1:80", "203.0.113.2")
			w.reaches(m, "10.208.0.1:53", "10.208.4.2")
			w.reachesBy("tcp", m, "10.208.0.1:7443", "10.208.4.2")
			w.reachesBy("tcp", w.host, "127.0.0.1:7443", "127.0.0.1")
			w.reaches(w.host, "10.208.4.2:80", "10.208.0.1")
			w.unanswered(w.office, "tcp", "192.0.2.1:7443")

			s.config.Public = true
			s.ensure()
			w.reachesBy("tcp", w.office, "192.0.2.1:7443", "192.0.2.2")

			s.remove()
			if after := w.host.Run("nft --stateless list ruleset"); after != before {
				t.Errorf("the firewall was\n%s\nand is\n%s", before, after)
			}
		})
	}
}

func TestSegmentsFitASmallUplink(t *testing.T) {
	w := newFixture(t)
	m := w.service("10.208.0.0/13").cluster().machine(2)
	w.host.Run("ip link set wan mtu 1300") // The other end still offers 1460, as behind a VPN.
	c, err := m.Dial(t.Context(), "tcp", "203.0.113.1:80")
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	raw, _ := c.(*net.TCPConn).SyscallConn()
	var size int
	_ = raw.Control(func(fd uintptr) { size, err = unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_MAXSEG) })
	if err != nil || size > 1260 {
		t.Errorf("segments of %d bytes, %v", size, err)
	}
}

func TestPodsCrossTheBridge(t *testing.T) {
	w := newFixture(t)
	c := w.service("10.208.0.0/13").cluster()
	a, b := c.machine(2), c.machine(3)
	const pods = "ip address add 10.244.%[1]d.1/32 dev lo; ip route add 10.244.%[2]d.0/24 via 10.208.4.%[2]d dev eth0 onlink src 10.244.%[1]d.1"
	a.Run(pods, 2, 3)
	b.Run(pods, 3, 2)
	serve(t, b, "10.244.3.1:81")
	w.reaches(a, "10.244.3.1:81", "10.244.2.1")
	w.reaches(b, "10.208.4.2:80", "10.208.4.3")

	// As when br_netfilter is loaded after the router was set up.
	c.inside.Run("f=/proc/sys/net/bridge/bridge-nf-call-iptables; if [ -e $f ]; then echo 1 > $f; fi")
	w.reaches(a, "10.244.3.1:81", "10.244.2.1")
}
