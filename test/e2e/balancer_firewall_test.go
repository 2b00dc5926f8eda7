//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// These subtests of TestLoadBalancers cover the edge.

func (s *balancerSite) testOtherPortsClosed(t *testing.T) {
	addr := s.createBalancer(t, "door", "", "")
	s.fromInternet.awaitReachable(t, addr)
	address, node := strings.TrimSuffix(addr, ":7"), s.nodeAddress(t, "dev-1")
	nodePort, podIP, clusterIP := s.field(t, "service/door", ".spec.ports[0].nodePort"), s.field(t, "pod/one", ".status.podIP"),
		s.field(t, "service/door", ".spec.clusterIP")
	s.fromHost.openConn(t, "tcp", node+":"+nodePort)
	for _, to := range []string{s.network(t).String(), podIP, clusterIP} {
		s.addRoute(t, to)
	}
	for _, closed := range []string{
		address + ":7000", address + ":" + nodePort, s.loadBalancer(t, "door").Spec.VirtualAddress + ":7", node + ":" + nodePort,
		podIP + ":7000", clusterIP + ":7",
	} {
		must(t, s.fromInternet.checkClosed(closed))
	}
	// The host listens on that port on all its addresses, but this is not one of them.
	must(t, s.fromInternet.checkRejected("tcp", address+":7443"))
	must(t, s.fromHost.checkClosed(s.loadBalancer(t, "door").Spec.VirtualAddress+":7"))
}

func (s *balancerSite) testFirewallRules(t *testing.T) {
	allowed := echoClient{s.internet, webAddress}
	s.applyService(t, "guarded", "", "loadBalancerSourceRanges: [203.0.113.0/24, 192.0.2.0/24], ports: "+echoPorts(7, 8))
	seven, eight := s.awaitAddress(t, "guarded")+":7", s.awaitAddress(t, "guarded")+":8"
	open, _ := s.fromInternet.openConn(t, "tcp", seven)
	kept, _ := allowed.openConn(t, "tcp", seven)
	rule := func(action, name, flags string) {
		s.Wetdock.With("firewall", action, "--name", name).Run(t, strings.Fields(flags)...)
		t.Cleanup(func() { s.Wetdock.Try("firewall", "remove", name) })
	}

	// The command returns once the rule is in force, so nothing here waits.
	rule("allow", "friends", "--cluster dev --from 192.0.2.0/24 --from 192.168.50.0/24")
	must(t, s.fromInternet.checkClosed(seven))
	must(t, s.fromOffice.checkClosed(seven)) // The Service's source ranges exclude the office.
	if _, err := open.request("", noReplyTimeout); err == nil {
		t.Error("an open connection outlives the rule against it")
	}
	rule("deny", "no-eight", "--pool public --port 8")
	must(t, allowed.checkClosed(eight))
	_, err := kept.request("", replyTimeout)
	must(t, err)
	assertMatches(t, s.Wetdock.Run(t, "firewall", "list"), `/guarded .* 7/TCP +any link +192\.0\.2\.0/24 +friends\n`,
		`/guarded .* 8/UDP +any link +nobody +friends,no-eight`,
		`no-eight +operator +deny`, `friends +project +allow`)
	assertFails(t, s.Wetdock.Try("firewall", "deny", "--pool", "pubic", "--port", "7"), "pubic")

	s.Wetdock.Run(t, "firewall", "remove", "friends")
	_, err = s.fromInternet.request("tcp", seven, "", replyTimeout)
	must(t, err)
	must(t, s.fromInternet.checkClosed(eight))
}

func (s *balancerSite) testFlushedRules(t *testing.T) {
	outer, inner := s.createBalancer(t, "outer", "", ""), s.createBalancer(t, "inner", internalType, "")
	s.fromInternet.awaitReachable(t, outer)
	private := []string{inner, s.loadBalancer(t, "inner").Spec.VirtualAddress + ":7",
		s.nodeAddress(t, "dev-1") + ":" + s.field(t, "service/inner", ".spec.ports[0].nodePort")}
	s.addRoute(t, s.network(t).String())
	s.addRoute(t, "192.168.50.0/24")
	router := rig.NetworkOf(t, sandboxState(t, s.Home.Routers()+"/"+s.status(t, s.name).Status.ID).PID)

	// A suspended service cannot restore the rules, which leaves time to check the state without them.
	pid := s.servicePID(t)
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	s.net.Run("nft flush ruleset")
	for _, addr := range append(private, outer) {
		must(t, s.fromInternet.checkClosed(addr))
	}
	must(t, syscall.Kill(pid, syscall.SIGCONT))
	restored := func() error { return s.fromInternet.checkSpread("tcp", outer, "one", "two") }
	nstest.Eventually(t, deadlineFactor*4*time.Second, restored)
	must(t, s.fromInternet.checkClosed(inner))

	router.Run("nft flush ruleset")
	nstest.Eventually(t, deadlineFactor*4*time.Second, restored)
	s.fromOffice.awaitReachable(t, inner)
}

func (s *balancerSite) testListAndMetrics(t *testing.T) {
	addr := s.createBalancer(t, "counted", "", "")
	eventually(t, func() error { return s.fromInternet.checkSpread("tcp", addr, "one", "two") })
	before := s.loadBalancer(t, "counted").Status.Live.Traffic
	must(t, s.fromInternet.checkSpread("udp", addr, "one", "two"))
	lb := s.loadBalancer(t, "counted")
	after := lb.Status.Live.Traffic
	assertEqual(t, "connections", after.Connections-before.Connections, 40)
	if after.PacketsIn < before.PacketsIn+40 || after.BytesOut < before.BytesOut+40*28 {
		t.Errorf("40 datagrams each way took the counters from %+v to %+v", before, after)
	}
	assertMatches(t, s.Wetdock.Run(t, "lb", "list"),
		fmt.Sprintf(`dev +%s/counted +external +%s +%s +7/TCP,7/UDP +2/2 +2 +%d `, s.namespace, lb.Spec.Address, lb.Spec.VirtualAddress,
			after.Connections))
	assertMatches(t, s.Wetdock.Run(t, "cluster", "metrics", "dev"),
		fmt.Sprintf(`wetdock_lb_connections_total\{.*/counted"\} %d\n`, after.Connections), `wetdock_lb_backends\{.*/counted"\} 2\n`,
		`wetdock_lb_ready\{address="`+lb.Spec.Address+`".*type="external"\} 1`)
	assertMatches(t, s.Wetdock.Run(t, "pool", "list"), `public +external +203\.0\.113\.16/29 +1/8 +yes`, `office +internal .* yes +lan`)
}
