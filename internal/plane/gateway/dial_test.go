//go:build linux

package gateway

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/network/tunnel/uplink"
	"github.com/wetdock/wetdock/internal/wire"
)

const streamsTotal = "wetdock_tunnel_streams_total"

func TestTargetsGoToTheirOwnAgent(t *testing.T) {
	c := newCluster(t, 2)
	one, two, port := c.join(1), c.join(2), c.echo()
	for _, host := range []string{"10.208.0.2", "n2", "N2.", "10.244.2.7", "[::ffff:10.244.2.7]"} {
		c.check(echoes(c.connect(host + port)))
	}
	c.check(echoes(c.client.Dial(t.Context(), "n2"+port)))
	if a, b := one.counter(streamsTotal), two.counter(streamsTotal); a != 0 || b != 6 {
		t.Errorf("n1 carried %d streams and n2 %d, want 0 and 6", a, b)
	}
	c.mustRefuse("10.208.0.2:1", `503 on node "n2": cannot connect to 10.208.0.2:1: connection refused`)

	metrics, err := c.client.Metrics(t.Context())
	c.check(err)
	for _, want := range []string{`node="n2"} 1`, `wetdock_gateway_dial_seconds_count{result="failed"} 1`, `wetdock_tunnel_bytes_total{direction="sent"} 30`} {
		if !strings.Contains(string(metrics), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestRefusalsAreSentences(t *testing.T) {
	c := newCluster(t, 2)
	c.mustRefuse("10.96.0.5:443", "no node is connected to the control plane, so nothing can reach 10.96.0.5:443; see wetdock node list dev")
	c.mustRefuse("10.208.0.1:10250", `node "n1" has not been connected to the control plane since `)
	c.mustRefuse("portless", "missing port")
	if never := c.awaitTunnel(1, false); !never.Since.IsZero() {
		t.Errorf("a machine that never connected: %+v", never)
	}

	agent := c.join(2)
	if up := c.awaitTunnel(2, true); up.AgentVersion != "1.2.3" || up.RoundTrip <= 0 || up.Since.IsZero() || !strings.HasPrefix(up.RemoteAddr, "127.0.0.1:") {
		t.Errorf("a connected machine: %+v", up)
	}
	agent.stop()
	since := c.awaitTunnel(2, false).Since.Format(time.TimeOnly)
	c.mustRefuse("10.208.0.2:10250", `503 node "n2" has not been connected to the control plane since `+since+"; see wetdock node list dev")

	then := time.Date(2026, 3, 1, 12, 3, 11, 0, time.UTC)
	if got := notConnected("n2", "dev", then, then.AddDate(0, 0, 2)).Error(); !strings.Contains(got, "since 2026-03-01 12:03:11;") {
		t.Errorf("after two days: %s", got)
	}
}

func TestAgentKeepsTheControlPlaneFromItsOwnPorts(t *testing.T) {
	c := newCluster(t, 1)
	c.join(1)
	port := c.echo()
	nstest.Self(t).Run("ip address replace 169.254.77.1/32 dev lo")
	for host, want := range map[string]string{
		"127.0.0.1": "is a loopback address", "localhost": "is a loopback address", "[::ffff:127.0.0.1]": "is a loopback address",
		"169.254.77.1": "is a link-local address", "0.0.0.0": "is an unspecified", "": "names no host",
	} {
		c.mustRefuse(host+port, want)
	}
}

func TestOtherTargetsGoToAnyAgentThatCanReachThem(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	port := c.echo()
	good := c.join(1)
	for _, host := range []string{"10.96.0.5", "10.7.7.7"} { // A Service, and a pod in no listed range.
		c.check(echoes(c.connect(host + port)))
	}

	// The second agent fails every dial, either at once or by never answering.
	for _, hang := range []bool{false, true} {
		asked := make(chan struct{}, 100)
		stop := c.rawAgent(2, func(st *tunnel.Stream) {
			asked <- struct{}{}
			if hang {
				<-st.Context().Done()
			}
			st.Refuse("no route")
		})
		for len(asked) == 0 {
			c.check(echoes(c.connect("10.96.0.5" + port)))
		}
		stop()
	}
	c.awaitTunnel(2, false)
	c.mustRefuse("10.96.0.5:1", "connection refused")
	if good.counter("wetdock_agent_dials_failed_total") != 1 {
		t.Error("the agent did not count its failed dial")
	}
}

// session connects as machine n, without an agent.
func (c *cluster) session(n int, role tunnel.Role, handle func(*tunnel.Stream)) (*tunnel.Session, error) {
	conn, err := uplink.DialFrontDoor(c.t.Context(), c.door)
	c.check(err)
	config := c.identity(n)
	config.ServerName = wire.DoorTunnel.Name(c.config.ClusterID, wire.Domain)
	return tunnel.Connect(c.t.Context(), conn, config, tunnel.Hello{Role: role, Instance: "raw"}, tunnel.Options{Handle: handle})
}

func (c *cluster) run(s *tunnel.Session) (stop func()) {
	return c.start(func(ctx context.Context) error { _ = s.Run(ctx); return nil })
}

func (c *cluster) rawAgent(n int, handle func(*tunnel.Stream)) (stop func()) {
	s, err := c.session(n, tunnel.RoleStreams, handle)
	c.check(err)
	return c.run(s)
}

func TestOnlyTheServiceReachesAnAgentsControl(t *testing.T) {
	c := newCluster(t, 2)
	c.serveHTTP(c.join(1).Control(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) }))
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return c.client.DialAgent(ctx, machine(1).ID)
	}}
	for _, path := range []string{"/first", "/second"} {
		if got := get(transport, "http://agent"+path); got != path {
			t.Errorf("got %q, want %q", got, path)
		}
	}
	if _, err := c.client.DialAgent(t.Context(), machine(2).ID); err == nil || !strings.Contains(err.Error(), `node "n2" has not been connected`) {
		t.Errorf("an absent agent: %v", err)
	}

	if _, err := c.session(2, tunnel.RoleService, nil); err == nil || !strings.Contains(err.Error(), "cannot connect in the role") {
		t.Errorf("a machine as the service: %v", err)
	}
	s, err := c.session(2, tunnel.RoleStreams, nil)
	c.check(err)
	c.run(s)
	for _, kind := range []tunnel.Kind{tunnel.KindControl, tunnel.KindDial, tunnel.KindStatus, tunnel.KindMetrics} {
		if _, err := s.Dial(t.Context(), kind, machine(1).ID); err == nil || !strings.Contains(err.Error(), "only to the API server") {
			t.Errorf("a machine's stream of kind %d: %v", kind, err)
		}
	}
}

func TestReadConnect(t *testing.T) {
	for request, want := range map[string]string{
		"CONNECT n1:10250 HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n":    "n1:10250",
		"CONNECT n1:10250 HTTP/1.0\n\n":                           "n1:10250",
		"GET / HTTP/1.1\r\n\r\n":                                  "only CONNECT",
		"CONNECT a b:1 HTTP/1.1\r\n\r\n":                          "only CONNECT",
		"CONNECT n1:10250 HTTP/1.1\r\n":                           "incomplete",
		"CONNECT n1:1 HTTP/1.1\r\n" + strings.Repeat("x", 100000): "longer than 4096",
	} {
		if target, _, err := readConnect(iotest.HalfReader(strings.NewReader(request))); !strings.Contains(fmt.Sprint(target, err), want) {
			t.Errorf("%.40q gives %q and %v, want %q", request, target, err, want)
		}
	}
	if _, early, _ := readConnect(strings.NewReader("CONNECT a:1 HTTP/1.1\r\n\r\nearly")); string(early) != "early" {
		t.Errorf("the bytes behind the request are %q", early)
	}
}

func packet(from, to string) []byte {
	p := append([]byte{0x45}, make([]byte, 11)...)
	return append(append(p, netip.MustParseAddr(from).AsSlice()...), netip.MustParseAddr(to).AsSlice()...)
}

func TestNextHop(t *testing.T) {
	r := newRoutes(Config{Machines: []Machine{machine(1), machine(2), {ID: "rangeless"}}})
	for name, c := range map[string]struct {
		packet []byte
		want   string
	}{
		"node to node":       {packet("10.208.0.1", "10.208.0.2"), packetRelayed},
		"pod to pod":         {packet("10.244.1.9", "10.244.2.9"), packetRelayed},
		"another's source":   {packet("10.244.2.9", "10.208.0.2"), packetSpoofed},
		"a foreign source":   {packet("192.0.2.1", "10.208.0.2"), packetSpoofed},
		"nobody's address":   {packet("10.208.0.1", "10.208.0.3"), packetNoOwner},
		"back to the sender": {packet("10.208.0.1", "10.244.1.9"), packetNoOwner},
		"too short":          {packet("10.208.0.1", "10.208.0.2")[:19], packetMalformed},
		"IPv6":               {append([]byte{0x60}, make([]byte, 39)...), packetMalformed},
	} {
		if to, got := r.nextHop(machine(1).ID, c.packet); got != c.want || (to != nil) != (got == packetRelayed) {
			t.Errorf("%s: %s to %v, want %s", name, got, to, c.want)
		}
	}
}

func TestRelayCarriesOnlyTheSendersOwnPackets(t *testing.T) {
	c := newCluster(t, 2)
	one, two := c.join(1), c.join(2)
	honest := append(packet("10.244.1.9", "10.244.2.9"), make([]byte, 60000)...)
	c.eventually(func() error {
		one.SendPacket(packet("10.244.2.1", "10.244.2.9"))
		one.SendPacket(honest)
		if len(two.packets) < 2 {
			return fmt.Errorf("%d packets arrived", len(two.packets))
		}
		return nil
	})
	for len(two.packets) > 0 {
		if got := <-two.packets; string(got) != string(honest) {
			t.Fatalf("relayed % x", got[:20])
		}
	}
}

func TestStuckRelayDelaysNoStream(t *testing.T) {
	c := newCluster(t, 2)
	stuck := make(chan struct{}, 1)
	one := c.join(1)
	c.join(2, func(config *uplink.Config) {
		config.Packets = func([]byte) {
			select {
			case stuck <- struct{}{}:
			default:
			}
			<-t.Context().Done()
		}
	})
	large := append(packet("10.208.0.1", "10.208.0.2"), make([]byte, 60000)...)
	c.eventually(func() error {
		for range 100 {
			one.SendPacket(large)
		}
		if metrics, _ := c.client.Metrics(t.Context()); len(stuck) == 0 || strings.Contains(string(metrics), `{result="dropped"} 0`) {
			return fmt.Errorf("the relay's queue is not full")
		}
		return nil
	})
	c.check(echoes(c.connect("n2" + c.echo())))
}
