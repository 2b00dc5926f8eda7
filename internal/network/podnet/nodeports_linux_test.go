package podnet

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/hostfirewall"
)

const (
	nodePortService = `{"metadata": {"uid": "a"}, "spec": {"type": "NodePort", "ports": [{"protocol": "TCP", "nodePort": 30001}]}}`
	balancerService = `{"metadata": {"uid": "b"}, "spec": {"type": "LoadBalancer", "ports": [{"protocol": "TCP", "nodePort": 30002}], "healthCheckNodePort": 30009}}`
)

// follow has the agent follow an API server that lists these two Services, and then sends the events of the channel.
func (m *machine) follow() chan<- string {
	events, l := make(chan string, 1), m.Listen("127.0.0.1:0")
	go func() {
		_ = http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("watch") {
				fmt.Fprintf(w, `{"items": [%s, %s]}`, nodePortService, balancerService)
				return
			}
			for http.NewResponseController(w).Flush() == nil {
				select {
				case event := <-events:
					fmt.Fprintln(w, event)
				case <-r.Context().Done():
					return
				}
			}
		}))
	}()
	m.inbox <- message{Services: "http://" + l.Addr().String()}
	return events
}

// serveNodePorts translates node ports, and a load balancer's address, to the backend, as kube-proxy would.
func (m *machine) serveNodePorts(backend string) {
	m.Run(`nft 'table ip kube-proxy { chain ports { type nat hook prerouting priority -100
		tcp dport 30001-30003 dnat to %[1]s:80; ip daddr 203.0.113.16 dnat to %[1]s; }; }'`, backend)
}

func TestNeighboursReachOnlyNodePortServices(t *testing.T) {
	c, l, a, _ := neighbours(t)
	a.config.Internal.Ranges = []netipx.IPRange{netipx.MustParseIPRange("203.0.113.16-203.0.113.23")}
	a.Run("iptables -P FORWARD DROP") // as Docker does
	c.up()
	a.serveNodePorts(a.pod().addr)
	l.Run("ip route add 203.0.113.16 via 192.168.1.10")
	const open = "192.168.1.10:30001"
	c.blocked(l.Host, open) // Nothing is known of it yet.

	events := a.follow()
	c.reaches(l.Host, open, l.router)
	c.reaches(l.Host, serve(t, a.Host, "192.168.1.10:30500").addr, l.router) // The machine's own program is left alone.
	for _, closed := range []string{"192.168.1.10:30002", "192.168.1.10:30003", "203.0.113.16", serve(t, a.Host, "192.168.1.10:30009").addr} {
		c.blocked(l.Host, closed)
	}

	events <- `{"type": "MODIFIED", "object": {"metadata": {"uid": "b"}, "spec": {"type": "NodePort", "ports": [{"protocol": "TCP", "nodePort": 30002}]}}}`
	events <- `{"type": "DELETED", "object": ` + nodePortService + `}`
	c.reaches(l.Host, "192.168.1.10:30002", l.router)
	nstest.Eventually(t, testTimeout, func() error {
		if ports := readNodePorts(a.dir).Open["tcp"]; len(ports) != 1 {
			return fmt.Errorf("the open ports are %v", ports)
		}
		return nil
	})

	// A new agent that cannot reach the API server goes on with the last one's list.
	a.stop()
	a.start()
	c.publish()
	c.reaches(l.Host, "192.168.1.10:30002", l.router)
	c.blocked(l.Host, open)

	a.Run("iptables -A INPUT -p tcp --dport 30002 -j DROP")
	c.publish()
	c.blocked(l.Host, "192.168.1.10:30002")
}

func TestNodePortsCloseWhileNoAgentFollowsTheFirewall(t *testing.T) {
	c, l, a, _ := neighbours(t)
	c.up()
	a.serveNodePorts(a.pod().addr)
	a.follow()
	const port = "192.168.1.10:30001"
	c.reaches(l.Host, port, l.router)

	a.stop()
	lease := "set inet " + tableName(a.config.MachineID) + " agent_lease"
	if listed := a.Run("nft list %s", lease); !strings.Contains(listed, "expires") {
		t.Errorf("the lease never ends:\n%s", listed)
	}
	a.Run("nft flush %s", lease) // as when its time is up
	c.blocked(l.Host, port)
	c.reaches(l.Host, serve(t, a.Host, "192.168.1.10:22").addr, l.router)

	a.start()
	c.publish()
	c.reaches(l.Host, port, l.router)
}

func TestAFlushOpensNothing(t *testing.T) {
	c, l, a, _ := neighbours(t)
	a.Run("echo 1 >/proc/sys/net/ipv4/ip_forward") // So the guard on forwarding is not what holds.
	c.up()
	pod, own := a.pod(), serve(t, a.Host, "192.168.1.10")
	c.reaches(pod.Host, own.addr, pod.addr)
	l.Run("ip route add default via 192.168.1.10")

	a.stop()
	a.Run("nft flush ruleset")
	a.serveNodePorts(pod.addr)
	for _, closed := range []string{"192.168.1.10:30002", pod.addr, serve(t, a.Host, a.config.Address).addr} {
		c.blocked(l.Host, closed)
	}
	c.blocked(pod.Host, own.addr)
	c.reaches(l.Host, own.addr, l.router)

	a.start()
	c.publish()
	c.reaches(pod.Host, own.addr, pod.addr)
}

func TestUnderFirewalldPodsReachOnlyOpenPorts(t *testing.T) {
	c, _, a, _ := neighbours(t)
	c.up()
	pod := a.pod()
	a.stop()
	table := a.config.table(nodePorts{}, hostfirewall.Firewalld{Loaded: true, Open: []hostfirewall.Opening{
		{Source: a.config.ClusterPodRange, Protocol: "tcp", Ports: "9100-9110"}, {Source: a.config.NodeRange},
	}}, nil)
	if err := netns.Do(a.Path(), func() error { return table.Ensure(t.Context()) }); err != nil {
		t.Fatal(err)
	}
	for _, open := range []string{"192.168.1.10:10250", "192.168.1.10:9100"} {
		c.reaches(pod.Host, serve(t, a.Host, open).addr, pod.addr)
	}
	c.blocked(pod.Host, serve(t, a.Host, "192.168.1.10:22").addr)
	c.reaches(a.Host, pod.addr, a.config.PodRange.Addr().Next())
}
