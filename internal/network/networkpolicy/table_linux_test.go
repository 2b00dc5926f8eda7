package networkpolicy

import (
	"context"
	"encoding/binary"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

func TestMain(m *testing.M) { nstest.Main(m) }

// tunLoop is a link that leads back to the test: the kernel forwards what the test writes, or drops it.
type tunLoop struct {
	link *os.File
	sent uint16
}

func newTunLoop(t *testing.T, name string) *tunLoop {
	link, err := rtnetlink.OpenTun(name, unix.IFF_TUN)
	if err != nil {
		t.Fatal(err)
	}
	self := nstest.Self(t)
	t.Cleanup(func() {
		link.Close()
		self.Run("ip link del %s; nft flush ruleset; ip xfrm policy flush", name)
	})
	self.Run(`cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 0 | tee conf/*/rp_filter conf/*/send_redirects
ip link set %[1]s up; ip route replace default dev %[1]s`, name)
	return &tunLoop{link: link}
}

// packet is the first of a connection.
func (c connection) packet(sourcePort uint16) []byte {
	protocol, known := protocolNumbers[c.protocol]
	if !known {
		protocol = unix.IPPROTO_GRE
	}
	p := slices.Concat([]byte{0x45, 0, 0, 40, 0, 0, 0, 0, 64, protocol, 0, 0}, c.from.AsSlice(), c.to.AsSlice(), make([]byte, 20))
	var sum uint32
	for word := range slices.Chunk(p[:20], 2) {
		sum += uint32(binary.BigEndian.Uint16(word))
	}
	binary.BigEndian.PutUint16(p[10:], ^uint16(sum+sum>>16))
	binary.BigEndian.PutUint16(p[20:], sourcePort)
	binary.BigEndian.PutUint16(p[22:], c.port)
	if protocol == unix.IPPROTO_UDP {
		p[25] = 20 // its length, without which the kernel tracks no connection
	}
	return p
}

func (k *tunLoop) passes(t rapid.TB, c connection) bool {
	k.sent = (k.sent + 1) % 60000
	return k.forwards(t, c.packet(1000+k.sent))
}

// forwards follows the packet with one that concerns no pod, to detect a drop without waiting.
func (k *tunLoop) forwards(t rapid.TB, packet []byte) (passed bool) {
	last := connection{netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("203.0.113.2"), "UDP", 9}.packet(9)
	for _, p := range [][]byte{packet, last} {
		if _, err := k.link.Write(p); err != nil {
			t.Fatal(err)
		}
	}
	_ = k.link.SetReadDeadline(time.Now().Add(time.Minute))
	for got := make([]byte, 1500); ; {
		if _, err := k.link.Read(got); err != nil {
			t.Fatal(err)
		}
		if slices.Equal(got[12:24], last[12:24]) {
			return passed
		}
		passed = passed || slices.Equal(got[12:24], packet[12:24])
	}
}

func load(t rapid.TB, tableKeeper *nft.Syncer, table nft.Table) {
	if _, err := tableKeeper.Ensure(context.Background(), table); err != nil {
		t.Fatal(err)
	}
}

// Each cluster's rules replace the previous ones, as a running agent's do.
func TestKernelAgreesWithTheReference(t *testing.T) {
	k, all := newTunLoop(t, "circuit"), connections()
	var tableKeeper nft.Syncer
	rapid.Check(t, func(t *rapid.T) {
		w := drawCluster(t)
		load(t, &tableKeeper, Compile(w.view()).table("test"))
		for _, c := range all {
			if got, want := k.passes(t, c), w.passes(ownPods, c); got != want {
				t.Fatalf("%v passes: %t, want %t\n%+v", c, got, want, Compile(w.view()))
			}
		}
	})
}

func TestAnswersPassAndForgeriesDoNot(t *testing.T) {
	pod, other := netip.MustParseAddr("10.0.1.2"), netip.MustParseAddr("192.0.2.1")
	k := newTunLoop(t, "vethpod")
	rules := Rules{PodRange: ownPods, Ingress: map[netip.Addr]Filter{pod: {Isolated: true}}, Egress: map[netip.Addr]Filter{pod: {}}}
	load(t, new(nft.Syncer), rules.table("test"))

	key, compute := connection{pod, other, "UDP", 53}.packet(999), connection{other, pod, "UDP", 999}.packet(53)
	if k.forwards(t, compute) || !k.forwards(t, key) || !k.forwards(t, compute) {
		t.Error("an answer should pass after its question, and only then")
	}
	if !k.passes(t, connection{pod, pod, "UDP", 80}) {
		t.Error("the pod cannot reach itself")
	}
	// Now the pod's address is another link's.
	nstest.Self(t).Run("ip link add vethother type veth; ip link set vethother up; ip route add %v dev vethother", pod)
	defer nstest.Self(t).Run("ip link del vethother")
	if k.passes(t, connection{pod, other, "UDP", 53}) {
		t.Error("a pod can spoof another")
	}
}

func TestAFlushOpensNoPod(t *testing.T) {
	pod, other := netip.MustParseAddr("10.0.1.2"), netip.MustParseAddr("192.0.2.1")
	k, isolated := newTunLoop(t, "circuit"), map[netip.Addr]Filter{pod: {Isolated: true}}
	load(t, new(nft.Syncer), Rules{PodRange: ownPods, Ingress: isolated, Egress: isolated}.table("test"))
	expect := func(when string, want bool) {
		t.Helper()
		for _, c := range []connection{{other, pod, "UDP", 53}, {pod, other, "UDP", 53}} {
			if got := k.passes(t, c); got != want {
				t.Errorf("%s, %v passes: %t", when, c, got)
			}
		}
	}
	nstest.Self(t).Run("nft flush ruleset")
	expect("after a flush", false)
	if _, err := Start(t.Context(), Options{Table: "test", PodRange: ownPods, Results: t.TempDir()}); err != nil {
		t.Fatal(err)
	}
	if tables := nstest.Self(t).Run("nft list tables"); tables != "" {
		t.Errorf("an agent that knows no policy yet has loaded %s", tables)
	}
	expect("with a new agent", false)
	if err := nft.Delete(t.Context(), "inet test"); err != nil {
		t.Fatal(err)
	}
	expect("without policies", true)
}
