//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/test/rig"
)

func TestClusterCannotReachTheHost(t *testing.T) {
	c := dev(t)
	c.startPods(t, pod("client", "dev-1", busyboxImage))
	inner := c.innerAddress(t)

	// Both link-local addresses are the test's own: one on the host, one a hop beyond it.
	const near, beyond = "169.254.77.77", "169.254.77.78"
	for addr, on := range map[string]*nstest.Host{near: c.net, beyond: c.internet} {
		on.Run("ip address add %s/32 dev lo", addr)
		t.Cleanup(func() { on.Run("ip address del %s/32 dev lo", addr) })
	}
	counts := []*atomic.Int64{countConnections(t, c.net.Listen(":8099")), countConnections(t, c.internet.Listen(beyond+":8099"))}
	forbidden := []string{"127.0.0.1:8099", hostAddress + ":8099", inner + ":8099", wire.HostName + ":8099", near + ":8099", beyond + ":8099"}

	t.Run("from a pod", func(t *testing.T) {
		assertEqual(t, "what the pod reaches", c.reachable(t, "client", forbidden...), []string{})
		allowed := []string{inner + ":7443", inner + ":53", webAddress + ":80"}
		if got := c.reachable(t, "client", allowed...); len(got) != len(allowed) {
			t.Errorf("the pod reaches %v, want all of %v", got, allowed)
		}
	})
	t.Run("from a webhook's URL", func(t *testing.T) {
		for i, addr := range forbidden {
			admit := c.webhook(t, fmt.Sprint(i), "{url: 'https://"+addr+"/'}")
			eventually(t, func() error { return failed(admit(), "failed calling webhook") })
		}
	})

	// These two connections show that the listeners count, and must be the only ones.
	must(t, connect(c.net, near+":8099"))
	must(t, connect(c.net, beyond+":8099"))
	for _, count := range counts {
		eventually(t, func() error { return matches(fmt.Sprint(count.Load()), "^[1-9]") })
		assertEqual(t, "connections to a listener", count.Load(), 1)
	}
}

func TestHostBecomesNoRouter(t *testing.T) {
	c := dev(t)
	office := nstest.NewHost(t)
	c.net.Connect("lan", "192.168.50.1/24", office, "eth0", "192.168.50.2/24")
	office.Run("ip route add default via 192.168.50.1")
	c.internet.Run("ip route add 192.168.50.0/24 via %s", hostAddress)
	t.Cleanup(func() {
		c.internet.Run("ip route del 192.168.50.0/24")
		c.net.Run("ip link del lan")
	})

	kubelet := c.nodeAddress(t, "dev-1") + ":10250"
	eventually(t, func() error { return connect(office, frontDoor) })
	for _, addr := range []string{webAddress + ":80", kubelet, c.innerAddress(t) + ":53"} {
		if connect(office, addr) == nil {
			t.Errorf("a neighbour of the host reaches %s through it", addr)
		}
	}
}

func TestFrontDoorShrugsOffGarbage(t *testing.T) {
	c := dev(t)
	c.startPods(t, pod("shell", "dev-1", busyboxImage))
	session := c.startExecSession(t, "shell")
	door := programPID(t, c.Home.FrontDoor(), "frontdoor")

	noise := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	openings := [][]byte{
		nil,
		[]byte("GET / HTTP/1.1\r\nHost: wetdock\r\n\r\n"),
		noise,
		{22, 3, 1, 0x40, 0, 1}, // the start of a handshake
		append([]byte{22, 3, 1, 0xff, 0xff}, noise...),                   // a record longer than TLS allows
		append([]byte{22, 3, 1, 0x40, 0, 1, 0xff, 0xff, 0xff}, noise...), // a hello of 16 MiB
	}
	var conns []net.Conn
	for i := range 50 * len(openings) {
		conn, err := c.internet.Dial(t.Context(), "tcp", frontDoor)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		must(t, conn.SetWriteDeadline(time.Now().Add(100*time.Millisecond)))
		_, _ = conn.Write(openings[i%len(openings)]) // The front door may close the connection first.
		conns = append(conns, conn)
	}

	session.roundTrip(t, "amid the garbage")
	must(t, succeeded(c.exec("shell", "echo new"), "new"))
	assertMemoryAtMost(t, "the front door", door, 64)
	deadline := time.Now().Add(rig.Timeout / 3)
	for i, conn := range conns {
		must(t, conn.SetReadDeadline(deadline))
		if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
			t.Fatalf("the front door still holds a connection with opening %d", i%len(openings))
		}
	}
	assertEqual(t, "the front door's process", programPID(t, c.Home.FrontDoor(), "frontdoor"), door)
}
