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

// These parts of TestLoadBalancers are about the edge.

func (s *site) nothingElse(t *testing.T) {
	addr := s.balance(t, "door", "", "")
	s.world.reaches(t, addr)
	address, node := strings.TrimSuffix(addr, ":7"), s.nodeAddress(t, "dev-1")
	nodePort, podIP, clusterIP := s.field(t, "service/door", ".spec.ports[0].nodePort"), s.field(t, "pod/one", ".status.podIP"), s.field(t, "service/door", ".spec.clusterIP")
	s.self.hold(t, "tcp", node+":"+nodePort)
	for _, to := range []string{s.network(t).String(), podIP, clusterIP} {
		s.route(t, to)
	}
	for _, closed := range []string{
		address + ":7000", address + ":" + nodePort, s.record(t, "door").Spec.VirtualAddress + ":7", node + ":" + nodePort, podIP + ":7000", clusterIP + ":7",
	} {
		must(t, s.world.shut(closed))
	}
	// The host listens there on all its addresses, and this is none of them.
	must(t, s.world.rejected("tcp", address+":7443"))
	must(t, s.self.shut(s.record(t, "door").Spec.VirtualAddress+":7"))
}

func (s *site) firewallRules(t *testing.T) {
	friend := caller{s.internet, webAddress}
	s.offer(t, "guarded", "", "loadBalancerSourceRanges: [203.0.113.0/24, 192.0.2.0/24], ports: "+echoPorts(7, 8))
	seven, eight := s.address(t, "guarded")+":7", s.address(t, "guarded")+":8"
	open, _ := s.world.hold(t, "tcp", seven)
	kept, _ := friend.hold(t, "tcp", seven)
	rule := func(action, name, flags string) {
		s.Wetdock.With("firewall", action, "--name", name).Run(t, strings.Fields(flags)...)
		t.Cleanup(func() { s.Wetdock.Try("firewall", "remove", name) })
	}

	// The command returns once the rule is in force, so nothing here waits.
	rule("allow", "friends", "--cluster dev --from 192.0.2.0/24 --from 192.168.50.0/24")
	must(t, s.world.shut(seven))
	must(t, s.desk.shut(seven)) // The Service does not ask for it.
	if _, err := open.say("", silence); err == nil {
		t.Error("an open connection outlives the rule against it")
	}
	rule("deny", "no-eight", "--pool public --port 8")
	must(t, friend.shut(eight))
	_, err := kept.say("", answerLimit)
	must(t, err)
	mentions(t, s.Wetdock.Run(t, "firewall", "list"), `/guarded .* 7/TCP +any link +192\.0\.2\.0/24 +friends\n`, `/guarded .* 8/UDP +any link +nobody +friends,no-eight`,
		`no-eight +operator +deny`, `friends +project +allow`)
	refused(t, s.Wetdock.Try("firewall", "deny", "--pool", "pubic", "--port", "7"), "pubic")

	s.Wetdock.Run(t, "firewall", "remove", "friends")
	_, err = s.world.say("tcp", seven, "", answerLimit)
	must(t, err)
	must(t, s.world.shut(eight))
}

func (s *site) flushed(t *testing.T) {
	outer, inner := s.balance(t, "outer", "", ""), s.balance(t, "inner", internalType, "")
	s.world.reaches(t, outer)
	private := []string{inner, s.record(t, "inner").Spec.VirtualAddress + ":7", s.nodeAddress(t, "dev-1") + ":" + s.field(t, "service/inner", ".spec.ports[0].nodePort")}
	s.route(t, s.network(t).String())
	s.route(t, "192.168.50.0/24")
	router := rig.NetworkOf(t, inspect(t, s.Home.Routers()+"/"+s.status(t, s.name).Status.ID).PID)

	// A stopped service cannot repair, which leaves time to look.
	pid := s.servicePID(t)
	must(t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	s.net.Run("nft flush ruleset")
	for _, addr := range append(private, outer) {
		must(t, s.world.shut(addr))
	}
	must(t, syscall.Kill(pid, syscall.SIGCONT))
	back := func() error { return s.world.spread("tcp", outer, "one", "two") }
	nstest.Eventually(t, slack*4*time.Second, back)
	must(t, s.world.shut(inner))

	router.Run("nft flush ruleset")
	nstest.Eventually(t, slack*4*time.Second, back)
	s.desk.reaches(t, inner)
}

func (s *site) seen(t *testing.T) {
	addr := s.balance(t, "counted", "", "")
	eventually(t, func() error { return s.world.spread("tcp", addr, "one", "two") })
	before := s.record(t, "counted").Status.Live.Traffic
	must(t, s.world.spread("udp", addr, "one", "two"))
	lb := s.record(t, "counted")
	after := lb.Status.Live.Traffic
	same(t, "connections", after.Connections-before.Connections, 40)
	if after.PacketsIn < before.PacketsIn+40 || after.BytesOut < before.BytesOut+40*28 {
		t.Errorf("40 datagrams each way took the counters from %+v to %+v", before, after)
	}
	mentions(t, s.Wetdock.Run(t, "lb", "list"),
		fmt.Sprintf(`dev +%s/counted +external +%s +%s +7/TCP,7/UDP +2/2 +2 +%d `, s.namespace, lb.Spec.Address, lb.Spec.VirtualAddress, after.Connections))
	mentions(t, s.Wetdock.Run(t, "cluster", "metrics", "dev"),
		fmt.Sprintf(`wetdock_lb_connections_total\{.*/counted"\} %d\n`, after.Connections), `wetdock_lb_backends\{.*/counted"\} 2\n`,
		`wetdock_lb_ready\{address="`+lb.Spec.Address+`".*type="external"\} 1`)
	mentions(t, s.Wetdock.Run(t, "pool", "list"), `public +external +203\.0\.113\.16/29 +1/8 +yes`, `office +internal .* yes +lan`)
}
