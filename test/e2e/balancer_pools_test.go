//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

// These subtests of TestLoadBalancers cover address allocation.

func inPool(name string) string { return v1.PoolAnnotation + ": " + name }

func (s *balancerSite) testBuiltInPools(t *testing.T) {
	for kind, annotations := range map[string]string{"external": "", "internal": internalType} {
		addr := s.createBalancer(t, kind, annotations, "")
		s.fromHost.awaitReachable(t, addr)
		if !s.network(t).Contains(netip.MustParseAddrPort(addr).Addr()) {
			t.Errorf("%s is outside the service's network", addr)
		}
		assertEqual(t, "ipMode", s.field(t, "service/"+kind, ".status.loadBalancer.ingress[0].ipMode"), "VIP")
		assertEqual(t, "the pool", s.loadBalancer(t, kind).Spec.Pool, "default-"+kind)

		s.deleteService(t, kind)
		must(t, s.fromHost.checkRejected("tcp", addr))
		if _, err := s.fromHost.request("udp", addr, "", noReplyTimeout); !os.IsTimeout(err) {
			t.Errorf("a datagram to the released address: %v, want no answer and no error", err)
		}
	}
}

func (s *balancerSite) testRoutedRange(t *testing.T) {
	s.createPool(t, "routed", "198.51.100.128/30")
	s.addRoute(t, "198.51.100.128/30")
	addr := s.createBalancer(t, "far", inPool("routed"), "")
	assertEqual(t, "the address", addr, "198.51.100.128:7")
	s.fromInternet.awaitReachable(t, addr)
	assertFails(t, s.Wetdock.Try("pool", "delete", "routed"), "in use", s.namespace+"/far")

	s.deleteService(t, "far")
	must(t, s.fromInternet.checkClosed(addr))
	must(t, s.fromInternet.checkRejected("tcp", addr))
	s.Wetdock.Run(t, "pool", "delete", "routed")
}

func (s *balancerSite) testProjectDefault(t *testing.T) {
	before := s.createBalancer(t, "before", "", "")
	s.Wetdock.Run(t, "lb", "default", "internal")
	defer s.Wetdock.Run(t, "lb", "default", "external")
	assertMatches(t, s.createBalancer(t, "after", "", ""), `^192\.168\.50\.`)
	assertMatches(t, s.createBalancer(t, "stated", "wetdock.io/load-balancer-type: external", ""), `^203\.0\.113\.`)
	s.fromInternet.awaitReachable(t, before)
}

func (s *balancerSite) testHostAddress(t *testing.T) {
	listen := func(addr string) {
		serveHTTP(t, s.net.Listen(addr), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "the host")
		}))
	}
	hostAnswers := func(port string) error { return get(s.internet, "http://"+hostAddress+":"+port, "the host") }
	listen(":8001")
	s.createPool(t, "own", hostAddress)
	on := func(port int, pod string) string {
		return fmt.Sprintf("selector: {app: %s}, ports: %s", pod, echoPorts(port))
	}
	s.applyService(t, "first", inPool("own"), on(7, "one"))
	s.applyService(t, "second", inPool("own"), on(8, "two"))
	assertEqual(t, "the addresses", []string{s.awaitAddress(t, "first"), s.awaitAddress(t, "second")}, []string{hostAddress, hostAddress})
	for _, from := range []echoClient{s.fromInternet, s.fromHost} {
		eventually(t, func() error { return from.checkSpread("tcp", hostAddress+":7", "one") })
		eventually(t, func() error { return from.checkSpread("udp", hostAddress+":8", "two") })
	}

	for name, port := range map[string]int{"ssh": 22, "listener": 8001, "door": 7443} {
		s.applyService(t, name, inPool("own"), on(port, "one"))
		s.awaitPending(t, name, "PortTaken", "belongs to the host itself")
	}
	listen(":22")
	must(t, hostAnswers("22"))
	must(t, hostAnswers("8001"))
	must(t, connect(s.internet, frontDoor))

	s.applyService(t, "third", inPool("own"), on(7, "two"))
	s.awaitPending(t, "third", "PortTaken", "/first")
	s.deleteService(t, "first")
	eventually(t, func() error { return s.fromInternet.checkSpread("tcp", hostAddress+":7", "two") })

	// A host process that starts listening later gets its port too.
	listen(":8")
	eventually(t, func() error { return hostAnswers("8") })
	s.awaitBalancerCondition(t, "second", metav1.ConditionFalse, "8/TCP .* belongs to the host itself")
}

func (s *balancerSite) testOneToOneNAT(t *testing.T) {
	const public = "198.51.100.200"
	s.internet.Run("nft -f - <<END\ntable ip cloud {\nchain out { type nat hook output priority -100; ip daddr %s dnat to %s; }\n}\nEND",
		public, hostAddress)
	defer s.internet.Run("nft delete table ip cloud")
	s.addRoute(t, public)
	s.createPool(t, "nat", public, "--local-address", hostAddress)
	addr := s.createBalancer(t, "nat", inPool("nat"), localPolicy)
	assertEqual(t, "the address", addr, public+":7")
	_, a := s.fromInternet.openConn(t, "tcp", addr)
	assertEqual(t, "the client's address", a.client, internetAddress)
	s.fromHost.awaitReachable(t, addr)
	must(t, connect(s.internet, public+":7443"))
}

func (s *balancerSite) testStableAddresses(t *testing.T) {
	s.createPool(t, "few", "203.0.113.32-203.0.113.35")
	s.Wetdock.Run(t, "pool", "reserve", "few", "203.0.113.33")
	next := func(name string) string { return s.createBalancer(t, name, inPool("few"), "") }
	assertEqual(t, "the first two, around the reserved one", []string{next("a"), next("b")}, []string{"203.0.113.32:7", "203.0.113.34:7"})
	s.deleteService(t, "a")

	s.applyService(t, "b", inPool("few"), "sessionAffinity: ClientIP, ports: "+echoPorts(9))
	s.fromInternet.awaitReachable(t, "203.0.113.34:9")
	open, _ := s.fromInternet.openConn(t, "tcp", "203.0.113.34:9")
	s.killService(t)
	s.Wetdock.Run(t, upShared...)
	assertEqual(t, "the released one comes last", []string{next("c"), next("d")}, []string{"203.0.113.35:7", "203.0.113.32:7"})
	assertEqual(t, "after an edit and a restart", s.awaitAddress(t, "b"), "203.0.113.34")
	_, err := open.request("", replyTimeout)
	must(t, err)

	s.applyService(t, "e", inPool("few"), "")
	s.awaitPending(t, "e", "PoolExhausted", "pool few")
	s.fromInternet.awaitReachable(t, s.createBalancer(t, "asks", "", "loadBalancerIP: 203.0.113.33"))
	s.deleteService(t, "c")
	assertEqual(t, "the address that was released", s.awaitAddress(t, "e"), "203.0.113.35")
}

func (s *balancerSite) testAllocationRace(t *testing.T) {
	s.createPool(t, "scarce", "203.0.113.40/30")
	var list strings.Builder
	for i := range 12 {
		fmt.Fprintf(&list, "---\n{apiVersion: v1, kind: Service, metadata: {name: racer%d, labels: {racer: x}, annotations: {%s}}, spec: {type: LoadBalancer, ports: [{port: 7}]}}\n", i, inPool("scarce"))
	}
	defer s.kubectl.Run(t, "delete", "services", "-l", "racer")
	s.kubectl.WithInput(list.String()).Run(t, "create", "-f", "-")
	eventually(t, func() error {
		var given []string
		for _, service := range rig.Get[corev1.ServiceList](t, s.kubectl, "get", "services", "-l", "racer").Items {
			if len(service.Status.Conditions) == 0 {
				return fmt.Errorf("%s has no condition yet", service.Name)
			}
			for _, ingress := range service.Status.LoadBalancer.Ingress {
				given = append(given, ingress.IP)
			}
		}
		slices.Sort(given)
		assertEqual(t, "the addresses", given, []string{"203.0.113.40", "203.0.113.41", "203.0.113.42", "203.0.113.43"})
		return nil
	})
}

func (s *balancerSite) testPendingClears(t *testing.T) {
	s.createPool(t, "rationed", "203.0.113.48/30", "--quota", "1")
	s.createBalancer(t, "holder", inPool("rationed"), "")
	s.applyService(t, "quota", inPool("rationed"), "")
	s.awaitPending(t, "quota", "QuotaExceeded", "pool rationed")
	assertMatches(t, s.Wetdock.Run(t, "lb", "list"), `/quota .*pending .*quota`)
	s.management.Run(t, "patch", "addresspool", "rationed", "--type=merge", "-p", "spec: {quota: 2}")
	s.awaitAddress(t, "quota")

	s.applyService(t, "outside", "", "loadBalancerIP: 203.0.113.56")
	s.applyService(t, "unnamed", inPool("later"), "")
	s.awaitPending(t, "outside", "AddressOutsidePools", `203\.0\.113\.56`)
	s.awaitPending(t, "unnamed", "NoPool", "later")
	s.Wetdock.Run(t, "project", "create", "other")
	t.Cleanup(func() { s.management.Run(t, "delete", "project", "other", "--wait=false") })
	s.createPool(t, "later", "203.0.113.56/30", "--grant", "other")
	assertEqual(t, "addresses from a pool that was not granted", s.usedAddresses(t, "later"), 0)
	s.management.Run(t, "patch", "addresspool", "later", "--type=merge", "-p",
		"spec: {projects: [default], reserved: [{address: 203.0.113.59, project: other}]}")
	assertEqual(t, "the address that was asked for", s.awaitAddress(t, "outside"), "203.0.113.56")
	s.awaitAddress(t, "unnamed")

	for _, c := range []struct{ reason, spec string }{
		{"AddressTaken", "loadBalancerIP: 203.0.113.59"},
		{"UnsupportedProtocol", "ports: [{port: 7, protocol: SCTP}]"},
		{"UnsupportedFamily", "loadBalancerIP: '2001:db8::1'"},
	} {
		name := strings.ToLower(c.reason)
		s.applyService(t, name, "", c.spec)
		s.awaitPending(t, name, c.reason)
		s.fromInternet.awaitReachable(t, s.createBalancer(t, name, "", ""))
	}
	s.deleteService(t, "outside")
	s.deleteService(t, "unnamed")
}
