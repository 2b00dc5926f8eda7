package podnet

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire"
)

const dropRoutePath = "ip saddr 10.0.0.0/8 drop" // as a cloud does that checks source addresses

func TestLocalMachines(t *testing.T) {
	c := newCluster(t)
	router, office := newLAN(t, "10.208.4.1"), newLAN(t, "192.168.1.1")
	a, b, joined := c.add("a"), c.add("b"), c.add("joined")
	for _, m := range []*machine{a, b} {
		m.config.Local = true
		router.plug(m.Host, m.config.Address.String()+"/32")
	}
	office.plug(joined.Host, "192.168.1.10/24")
	c.relayDown.Store(true)
	c.up()
	podA, podB := a.pod(), b.pod()
	c.awaitPath(a, b, PathRoute)
	c.connected(podA, podB, PathRoute)

	router.Run("ip address add 203.0.113.1/32 dev lo")
	c.reaches(podA.Host, serve(t, router.Host, "203.0.113.1").addr, a.config.Address)
	c.reaches(podA.Host, serve(t, a.Host, wire.NodeAPI.Addr()).addr, podA.addr)
	c.reaches(router.Host, serve(t, a.Host, a.config.Address).addr, "10.208.4.1")

	c.relayDown.Store(false)
	c.awaitPath(a, joined, PathRelay)
	c.connected(podA, joined.pod(), PathRelay)
	if endpoints := a.report().Endpoints; len(endpoints) > 0 {
		t.Errorf("a local machine reports the endpoints %v", endpoints)
	}
}

func TestFallsBackAndReturns(t *testing.T) {
	c, l, a, b := neighbours(t)
	a.Run("ip route del default")
	c.up()
	podA, podB := a.pod(), b.pod()
	a.kubeProxy(podB.addr)
	for _, step := range []struct {
		filter string
		want   Path
	}{
		{"accept", PathRoute},
		{dropRoutePath, PathVXLAN},
		{dropRoutePath + "; ip saddr 192.168.1.10 drop", PathRelay}, // VXLAN still works from b to a.
		{"accept", PathRoute},
	} {
		l.filter(step.filter)
		c.awaitPath(a, b, step.want)
		c.connected(podA, podB, step.want)
		c.reaches(a.Host, podB.addr, a.config.Address)
		c.reaches(a.Host, "10.96.0.10", a.config.Address)
		c.reaches(podA.Host, "10.96.0.10", podA.addr)
	}
}

func TestSameAddressBehindTwoNATs(t *testing.T) {
	c := newCluster(t)
	home, office := newLAN(t, "192.168.1.1"), newLAN(t, "192.168.1.1")
	home.linkTo(office)
	home.behindNAT()
	office.behindNAT()
	a, b, twin := c.add("a"), c.add("b"), c.add("twin")
	home.plug(a.Host, "192.168.1.10/24")
	home.plug(b.Host, "192.168.1.11/24")
	office.plug(twin.Host, "192.168.1.11/24")
	c.up()
	c.awaitPath(a, b, PathRoute)
	podA, podB, podTwin := a.pod(), b.pod(), twin.pod()
	c.connected(podA, podB, PathRoute)
	c.connected(podA, podTwin, PathRelay)
	c.connected(podB, podTwin, PathRelay)
	c.reaches(podA.Host, serve(t, office.Host, "198.51.100.2").addr, "198.51.100.1")
	c.awaitPath(a, twin, PathRelay)
	c.awaitPath(b, twin, PathRelay)
}

func TestClaimedEndpointsTakeNothing(t *testing.T) {
	c, l, a, b := neighbours(t)
	liar := c.add("liar")
	l.plug(liar.Host, "192.168.1.12/24")
	liar.claims = []netip.Addr{netip.MustParseAddr("192.168.1.11"), netip.MustParseAddr("192.168.1.10"), b.config.Address}
	l.filter(dropRoutePath)
	c.up()
	c.awaitPath(a, b, PathVXLAN)
	podA := a.pod()
	c.connected(podA, b.pod(), PathVXLAN)
	c.connected(podA, liar.pod(), PathRelay)
	c.awaitPath(a, liar, PathRelay)
}

func TestFindsTheEndpointThatWorks(t *testing.T) {
	c, _, a, b := neighbours(t)
	a.claims = []netip.Addr{netip.MustParseAddr("192.168.1.70"), netip.MustParseAddr("192.168.1.10")}
	b.claims = []netip.Addr{netip.MustParseAddr("192.168.1.71"), netip.MustParseAddr("192.168.1.72"), netip.MustParseAddr("192.168.1.11")}
	c.up()
	c.awaitPath(a, b, PathRoute)
	c.connected(a.pod(), b.pod(), PathRoute)
}

func TestAddressChange(t *testing.T) {
	c, _, a, b := neighbours(t)
	c.up()
	podA, podB := a.pod(), b.pod()
	c.awaitPath(a, b, PathRoute)

	b.Run("ip address flush dev eth0; ip address add 192.168.1.99/24 dev eth0")
	a.Run("ip neighbour flush dev eth0") // The route would go on working until a forgot b's MAC address.
	b.await("its new address", func(s status) bool {
		return slices.Equal(s.Endpoints, []netip.Addr{netip.MustParseAddr("192.168.1.99")})
	})
	c.awaitPath(a, b, PathRelay)
	c.connected(podA, podB, PathRelay)
	c.publish()
	c.awaitPath(a, b, PathRoute)
	c.connected(podA, podB, PathRoute)
}

func TestSmallMTUWithoutICMP(t *testing.T) {
	c := newCluster(t)
	east, west := newLAN(t, "192.168.1.1"), newLAN(t, "192.168.2.1")
	east.linkTo(west)
	a, b := c.add("a"), c.add("b")
	east.plug(a.Host, "192.168.1.10/24")
	west.plug(b.Host, "192.168.2.10/24")
	for _, h := range []*nstest.Host{east.Host, west.Host, a.Host, b.Host} {
		h.Run(`nft 'table ip quiet { chain out { type filter hook output priority 0; ip protocol icmp drop; }; }'`)
	}
	narrow := func(mtu int) {
		// A link's MTU would let pass the large segments that veth carries unsplit.
		east.Run(`nft 'table ip narrow; delete table ip narrow
			table ip narrow { chain forward { type filter hook forward priority 0; ip length > %d drop; }; }'`, mtu)
	}
	narrow(1420)
	c.up()
	podA, podB := a.pod(), b.pod()
	for _, m := range c.machines {
		m.Run("ip link set %s gso_max_segs 1", vxlanLink)
	}
	awaitMTU := func(mtu int) {
		nstest.Eventually(t, testTimeout, func() error {
			if routes := a.Run("ip route get %s",
				podB.addr) + b.Run("ip route get %s", podA.addr); strings.Count(routes, fmt.Sprint("mtu ", mtu)) != 2 {
				return fmt.Errorf("want an MTU of %d: %s", mtu, routes)
			}
			return nil
		})
	}
	awaitMTU(1350)
	c.connected(podA, podB, PathVXLAN)
	a.kubeProxy(podB.addr)
	c.reaches(a.Host, "10.96.0.10", a.config.Address)

	narrow(1280)
	awaitMTU(1200)
	c.connected(podA, podB, PathVXLAN)
}

func TestRestartKeepsThePath(t *testing.T) {
	c, l, a, b := neighbours(t)
	l.filter(dropRoutePath)
	c.up()
	podA, podB := a.pod(), b.pod()
	c.awaitPath(a, b, PathVXLAN)

	b.stop()
	c.connected(podA, podB, PathVXLAN)
	c.relayDown.Store(true)
	b.status.Paths = nil
	b.start()
	c.publish()
	b.await("a report", func(s status) bool { return s.Paths != nil })
	if path := b.report().Paths["a"]; path != PathVXLAN {
		t.Fatalf("the new agent began on %s", path)
	}
	c.connected(podA, podB, PathVXLAN)

	// The keys were kept too, so probing goes on without the relay.
	l.filter("accept")
	c.awaitPath(a, b, PathRoute)
}

func TestRelayOnly(t *testing.T) {
	c, l, a, b := neighbours(t)
	c.up()
	podA, podB := a.pod(), b.pod()
	c.awaitPath(a, b, PathRoute)

	a.config.RelayOnly, b.config.RelayOnly = true, true
	c.publish()
	c.awaitPath(a, b, PathRelay)
	l.filter("ether type ip counter")
	c.connected(podA, podB, PathRelay)
	if seen := l.Run("nft list table bridge test"); !strings.Contains(seen, "packets 0 ") {
		t.Errorf("packets crossed the link:\n%s", seen)
	}
	if links := a.Run("ip link; ip rule"); strings.Contains(links, vxlanLink) || strings.Contains(links, fmt.Sprint(probeTable)) {
		t.Errorf("a direct path is left:\n%s", links)
	}
}

func TestWithoutCNI(t *testing.T) {
	c, _, a, b := neighbours(t)
	a.config.CNI, b.config.CNI = false, false
	c.up()
	c.awaitPath(a, b, PathRoute)
	c.reaches(a.Host, serve(t, b.Host, b.config.Address).addr, a.config.Address)
	if state := a.Run("ip route; nft list ruleset"); strings.Contains(state, "masquerade") || strings.Contains(state, "\n10.244.") {
		t.Errorf("the pod network is not left to the user:\n%s", state)
	}
	if _, err := os.Stat(filepath.Join(a.dir, "cni")); err == nil {
		t.Error("there is a CNI file")
	}
}
